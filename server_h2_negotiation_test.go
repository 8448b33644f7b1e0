package ramjet_test

import (
	"crypto/tls"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

var sayProto = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { say(w, r.Proto) })

func onSharedPort(t *testing.T, f func(*testing.T, st.Mode)) {
	t.Helper()
	t.Parallel()
	st.Run(t, slices.DeleteFunc(st.H2(st.Engines()), func(m st.Mode) bool { return m.TLS }), f)
}

func TestH2AcceptsInputAByteAtATime(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.NewPeer(st.Start(t, m, h2Site(nil)).Dial())
		var s *st.Stream
		frames := p.Capture(func() {
			_ = p.Framer.WriteSettings()
			s = p.Post("/read").Send("body").End("a: 1")
		})
		dialogue{bytewise: true}.transmit(p.Conn, http2.ClientPreface+string(frames))
		s.Expect(200, "4")
	})
}

func TestSharedPortDecidesAtTheFirstByteThatDiffers(t *testing.T) {
	onSharedPort(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayProto)
		// The last is shorter than the preface, so waiting for all of that would hang.
		for request, want := range map[string]string{
			st.Head("POST", "/"): "HTTP/1.1", st.Head("PRI", "/"): "HTTP/1.1", st.Head("PRIVATE", "/"): "HTTP/1.1",
			"P / HTTP/1.0\r\n\r\n": "HTTP/1.0",
		} {
			for _, bytewise := range []bool{false, true} {
				c := s.Dial()
				dialogue{bytewise: bytewise}.transmit(c, request)
				c.Expect(200, want)
			}
		}
		s.Peer().Get("/").Expect(200, "HTTP/2.0")
	})
}

func TestSharedPortAnswersUpgradeToH2CAsHTTP1(t *testing.T) {
	onSharedPort(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, sayProto).Dial()
		for range 2 {
			c.Send(st.Get("/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"))
			c.Expect(200, "HTTP/1.1")
		}
	})
}

func TestSharedPortClosesSilentlyOnAFirstLineWithoutAVersion(t *testing.T) {
	onSharedPort(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, sayProto).Dial()
		c.Send("NOT A PREFACE\r\n\r\n")
		c.ExpectClosed()
	})
}

func TestProtocolsAndTLSNextProtoChooseWhatIsServed(t *testing.T) {
	t.Parallel()
	type nextProto = map[string]func(*http.Server, *tls.Conn, http.Handler)
	only := func(h1, h2, h2c bool) *http.Protocols {
		p := new(http.Protocols)
		p.SetHTTP1(h1)
		p.SetHTTP2(h2)
		p.SetUnencryptedHTTP2(h2c)
		return p
	}
	own := nextProto{"h2": func(_ *http.Server, c *tls.Conn, _ http.Handler) {
		h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { say(w, "own") })
		new(http2.Server).ServeConn(c, &http2.ServeConnOpts{Handler: h}) //nolint:staticcheck // what such functions call
	}}
	for _, c := range []struct {
		name       string
		protocols  *http.Protocols
		next       nextProto
		clear, tls string // the answers to an HTTP/1.1 client and an HTTP/2 one
	}{
		{"defaults", nil, nil, "HTTP/1.1 -", "HTTP/1.1 HTTP/2.0"},
		{"all", only(true, true, true), nil, "HTTP/1.1 HTTP/2.0", "HTTP/1.1 HTTP/2.0"},
		{"HTTP/1 alone", only(true, false, false), nil, "HTTP/1.1 -", "HTTP/1.1 -"},
		{"HTTP/2 alone", only(false, true, true), nil, "- HTTP/2.0", "- HTTP/2.0"},
		{"HTTP/2 with TLS alone", only(false, true, false), nil, "- -", "- HTTP/2.0"},
		{"HTTP/2 only in cleartext", only(true, false, true), nil, "HTTP/1.1 HTTP/2.0", "HTTP/1.1 -"},
		{"empty TLSNextProto", nil, nextProto{}, "HTTP/1.1 -", "HTTP/1.1 -"},
		{"Protocols over an empty TLSNextProto", only(true, true, false), nextProto{}, "HTTP/1.1 -", "HTTP/1.1 HTTP/2.0"},
		{"own h2 function", nil, own, "HTTP/1.1 -", "HTTP/1.1 own"},
	} {
		t.Run(c.name, func(t *testing.T) {
			st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
				s := st.Start(t, m, sayProto, func(s *ramjet.Server) { s.Protocols, s.TLSNextProto = c.protocols, maps.Clone(c.next) })
				var got []string
				for _, s.Mode.H2 = range []bool{false, true} {
					answer := fetchText(s.Client(), s.URL("/"), "")
					if !slices.Contains([]string{"HTTP/1.1", "HTTP/2.0", "own"}, answer) || s.Mode.H2 && answer == "HTTP/1.1" {
						answer = "-"
					}
					got = append(got, answer)
				}
				if want := map[bool]string{false: c.clear, true: c.tls}[m.TLS]; strings.Join(got, " ") != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		})
	}
}

func TestH2IsServedOnATLSListener(t *testing.T) {
	t.Parallel()
	st.Run(t, []st.Mode{{Impl: st.NetHTTP}, {Impl: st.Auto}}, func(t *testing.T, m st.Mode) {
		s, config := st.New(t, m, sayProto), st.ServerTLS()
		config.NextProtos = []string{"h2"}
		s.Start(tls.NewListener(st.Listen(t), config))
		c := st.Dial(t, s.Addr, st.H2TLS())
		c.Send(http2.ClientPreface)
		st.NewPeer(c).Greet().Get("/").Expect(200, "HTTP/2.0")
	})
}
