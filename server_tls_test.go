package ramjet_test

import (
	"bufio"
	"crypto/tls"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func tlsModes() []st.Mode {
	return slices.DeleteFunc(st.Modes(), func(m st.Mode) bool { return !m.TLS })
}

func TestServerServesATLSListener(t *testing.T) {
	t.Parallel()
	st.Run(t, []st.Mode{{Impl: st.NetHTTP}, {Impl: st.Auto}, {Impl: st.Portable}}, func(t *testing.T, m st.Mode) {
		s := st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { say(w, r.TLS.ServerName) }))
		s.Start(tls.NewListener(st.Listen(t), st.ServerTLS()))
		c := st.Dial(t, s.Addr, st.ClientTLS())
		for range 2 {
			c.Send(st.Get("/"))
			c.Expect(200, "localhost")
		}
	})
}

func TestServerHonoursTLSConfig(t *testing.T) {
	t.Parallel()
	st.Run(t, tlsModes(), func(t *testing.T, m st.Mode) {
		certs := st.ServerTLS().Certificates
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			say(w, r.TLS.Version, len(r.TLS.VerifiedChains), r.TLS.NegotiatedProtocol)
		}), func(s *ramjet.Server) {
			s.TLSConfig.ClientAuth, s.TLSConfig.ClientCAs = tls.RequireAndVerifyClientCert, st.ClientTLS().RootCAs
			s.TLSConfig.Certificates = nil
			s.TLSConfig.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				if hello.Context().Value(http.LocalAddrContextKey) == nil || hello.Conn.RemoteAddr() == nil {
					t.Error("the handshake lacks its connection's context or address")
				}
				return &certs[0], nil
			}
		})
		for version, want := range map[uint16]string{tls.VersionTLS12: "771 1", tls.VersionTLS13: "772 1"} {
			config := st.ClientTLS()
			config.Certificates, config.MaxVersion, config.NextProtos = certs, version, nil
			c := st.Dial(t, s.Addr, config)
			c.Send(st.Get("/"))
			c.Expect(200, want)
		}
		c := s.Dial() // under TLS 1.3 the client hears of the refusal only when it reads
		say(c, st.Get("/"))
		c.ExpectClosed()
		s.Log.Await(t, "certificate")
	})
}

func TestServerTLSNeedsACertificate(t *testing.T) {
	t.Parallel()
	st.Run(t, tlsModes(), func(t *testing.T, m st.Mode) {
		s := st.New(t, m, sayPath, func(s *ramjet.Server) { s.TLSConfig = nil })
		ln, missing := st.Listen(t), filepath.Join(t.TempDir(), "missing")
		expectResult(t, s.Go(func() error { return s.ServeTLS(ln, missing, missing) }), "ServeTLS", fs.ErrNotExist)
	})
}

func TestServerAnswersCleartextOnATLSPort(t *testing.T) {
	t.Parallel()
	st.Run(t, tlsModes(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayPath)
		c := st.Dial(t, s.Addr, nil)
		c.Send(st.Get("/"))
		if res := c.Response(); res.Status != 400 || !strings.Contains(res.Body, "HTTPS") {
			t.Errorf("got\n%v", res)
		}
		s.Log.Await(t, "TLS handshake")
	})
}

func TestServerServesOthersDuringStalledHandshakes(t *testing.T) {
	t.Parallel()
	st.Run(t, tlsModes(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayPath)
		for range 20 {
			st.Dial(t, s.Addr, nil).Send("\x16\x03\x01\x02\x00\x01") // the start of a ClientHello
		}
		askPath(t, s.Dial(), "/")
	})
}

// Records that arrive together sit in crypto/tls's buffer, where no readiness
// event announces them.
func TestServerReadsEveryBufferedTLSRecord(t *testing.T) {
	t.Parallel()
	st.Run(t, tlsModes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		c := st.Start(t, m, holdAt(gate)).Dial()
		c.Send(st.Get("/hold"))
		gate.Await(1)
		for range 50 {
			c.Send(st.Get("/"))
		}
		gate.Open()
		c.Expect(200, "/hold")
		for range 50 {
			c.Expect(200, "/")
		}
	})
}

func TestServerHandsNegotiatedProtocolsToTLSNextProto(t *testing.T) {
	t.Parallel()
	st.Run(t, tlsModes(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			say(w, r.URL.Path, " ", r.TLS != nil, r.RemoteAddr != "")
		}), func(s *ramjet.Server) {
			s.TLSConfig.NextProtos = []string{"line", "orphan"}
			s.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
				"line": func(hs *http.Server, conn *tls.Conn, h http.Handler) {
					path, _ := bufio.NewReader(conn).ReadString('\n')
					w := httptest.NewRecorder()
					h.ServeHTTP(w, &http.Request{URL: &url.URL{Path: strings.TrimSpace(path)}})
					say(conn, w.Body, " ", hs != nil)
				},
			}
		})
		dial := func(protocol string) *st.Conn {
			config := st.ClientTLS()
			config.NextProtos = []string{protocol}
			return st.Dial(t, s.Addr, config)
		}
		c := dial("line")
		c.Send("/path\n")
		if got := c.Rest(); got != "/path true true true" {
			t.Errorf("got %q", got)
		}
		dial("orphan").ExpectClosed()
		c = dial("http/1.1")
		c.Send(st.Get("/"))
		c.Expect(200, "/ true true")
	})
}
