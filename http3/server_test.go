package http3_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/http3"
	st "github.com/ramjet/ramjet/internal/servertest"
)

type handler = http.HandlerFunc

var sayProto = handler(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startWith serves all three protocols. The mode says which the server's clients speak.
func startWith(t testing.TB, m st.Mode, h http.Handler, opts *http3.Options) *st.Server {
	tcp, udp := st.ListenPair(t)
	s := st.New(t, m, h)
	s.StartH3(tcp, udp, opts)
	return s
}

func TestEveryResponseOverTCPAnnouncesThePort(t *testing.T) {
	router := ramjet.NewRouter()
	router.GET("/", func(c *ramjet.Context) error { return c.String(http.StatusOK, "native") })
	router.GET("/wrapped", ramjet.Wrap(sayProto))
	router.GET("/failed", func(*ramjet.Context) error { return errors.New("failed") })
	st.Run(t, st.WithH2(st.Engines()), func(t *testing.T, m st.Mode) {
		if !m.TLS {
			return
		}
		for _, h := range []http.Handler{router, sayProto} {
			s := startWith(t, m, h, nil)
			want := fmt.Sprintf(`[h3=":%d"; ma=86400]`, s.Addr.(*net.TCPAddr).Port)
			client := s.Client()
			for _, path := range []string{"/", "/wrapped", "/failed", "/missing"} {
				resp, err := client.Get(s.URL(path))
				must(t, err)
				if resp.Body.Close(); fmt.Sprint(resp.Header["Alt-Svc"]) != want {
					t.Errorf("%T %s: Alt-Svc is %v, want %s", h, path, resp.Header["Alt-Svc"], want)
				}
			}
			s.H3Peer().Get("/wrapped").Expect(http.StatusOK, "HTTP/3.0")
		}
	})
}

func TestAnotherPortCanBeAnnounced(t *testing.T) {
	c := startWith(t, st.H3(), sayProto, &http3.Options{Port: 443}).Dial()
	c.Send(st.Get("/"))
	if got := c.Response().Header.Get("Alt-Svc"); got != `h3=":443"; ma=86400` {
		t.Errorf("Alt-Svc is %q", got)
	}
}

func expectClosed(t *testing.T, udp net.PacketConn) {
	t.Helper()
	if err := udp.Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the UDP socket was left open: %v", err)
	}
}

func TestFailureToStartClosesBothSockets(t *testing.T) {
	stopped := &ramjet.Server{TLSConfig: st.ServerTLS()}
	must(t, stopped.Close())
	for want, tt := range map[string]struct {
		srv  *ramjet.Server
		port int
	}{
		"open":          {new(ramjet.Server), 0},
		"Options.Port":  {&ramjet.Server{TLSConfig: st.ServerTLS()}, 70000},
		"Server closed": {stopped, 0},
	} {
		tcp, udp := st.ListenPair(t)
		if err := http3.ServeTLS(tt.srv, tcp, udp, "", "", &http3.Options{Port: tt.port}); !strings.Contains(err.Error(), want) {
			t.Errorf("ServeTLS: %v, want %q", err, want)
		}
		if expectClosed(t, udp); tcp.Close() == nil {
			t.Errorf("%s: the listener was left open", want)
		}
	}
}

func TestLosingEitherSocketEndsServing(t *testing.T) {
	for _, lost := range []string{"tcp", "udp"} {
		tcp, udp := st.ListenPair(t)
		s := st.New(t, st.H3(), sayProto)
		result := s.StartH3(tcp, udp, nil)
		s.H3Peer().Get("/").Expect(http.StatusOK, "HTTP/3.0")
		must(t, map[string]io.Closer{"tcp": tcp, "udp": udp}[lost].Close())
		if err := st.Receive(t, result, "ServeTLS"); !errors.Is(err, net.ErrClosed) || !strings.Contains(err.Error(), lost) {
			t.Errorf("without %s: %v", lost, err)
		}
		expectClosed(t, udp)
	}
}

func TestListenNeedsBothPorts(t *testing.T) {
	tcp, udp := st.ListenPair(t)
	must(t, tcp.Close())
	if err := http3.ListenAndServeTLS(&ramjet.Server{Addr: udp.LocalAddr().String(), TLSConfig: st.ServerTLS()}, "", "", nil); !strings.Contains(err.Error(), "listen") {
		t.Errorf("ListenAndServeTLS: %v", err)
	}
}

func TestRequestsDescendFromBaseContext(t *testing.T) {
	type key struct{}
	base, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "base"))
	defer cancel()
	s := st.Start(t, st.H3(), handler(func(w http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
		fmt.Fprintf(w, "%v %T", r.Context().Value(key{}), r.Context().Value(http.ServerContextKey))
	}), func(s *ramjet.Server) { s.BaseContext = func(net.Listener) context.Context { return base } })
	s.H3Peer().Get("/").Expect(http.StatusOK, "base *http.Server")
}

func TestLateFieldsAreOnlyTrailers(t *testing.T) {
	res := st.Start(t, st.H3(), handler(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "sum")
		fmt.Fprint(w, "body")
		for _, name := range []string{"Late", "Sum", http.TrailerPrefix + "Extra"} {
			w.Header().Set(name, "1")
		}
	})).H3Peer().Get("/").Expect(http.StatusOK, "body")
	if res.Header["Late"] != nil || fmt.Sprint(res.Trailer) != "map[Extra:[1] Sum:[1]]" {
		t.Errorf("got\n%v", res)
	}
}

func TestServerAnswersWhatHandlersNeedNot(t *testing.T) {
	s := st.Start(t, st.H3(), sayProto, func(s *ramjet.Server) { s.MaxHeaderBytes = 1000 })
	s.H3Peer().Get("/", "Large: "+strings.Repeat("x", 900), "Larger: "+strings.Repeat("x", 100)).Expect(http.StatusRequestHeaderFieldsTooLarge, "")

	continued := false
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { continued = true }})
	req, _ := http.NewRequestWithContext(ctx, http.MethodOptions, s.URL(""), nil)
	req.URL.Opaque, req.Header["Expect"] = "*", []string{"100-continue"}
	resp, err := st.H3Transport(t).RoundTrip(req)
	must(t, err)
	if resp.Body.Close(); !continued || resp.StatusCode != http.StatusOK || resp.ContentLength != 0 {
		t.Errorf("OPTIONS * got %d and %d bytes; 100 Continue: %t", resp.StatusCode, resp.ContentLength, continued)
	}
}

func TestFailedResponseNeverLooksWhole(t *testing.T) {
	for name, tt := range map[string]struct {
		fail   func(http.ResponseWriter)
		logged bool
	}{
		"panic":  {func(http.ResponseWriter) { panic("boom") }, true},
		"abort":  {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, false},
		"Goexit": {func(http.ResponseWriter) { runtime.Goexit() }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.Start(t, st.H3(), handler(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/unavailable" {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				fmt.Fprint(w, st.Payload(10_000))
				tt.fail(w)
			}))
			if res := s.H3Peer().Get("/").Response(); !res.Cut {
				t.Errorf("got\n%v", res)
			}
			s.H3Peer().Get("/unavailable").Expect(http.StatusServiceUnavailable, "")
			if stats := s.Ramjet.Stats(); stats.Requests != 2 || stats.Errors != 2 || strings.Contains(s.Log.String(), "panic serving") != tt.logged {
				t.Errorf("%+v, and the log has %q", stats, s.Log)
			}
		})
	}
}

func TestTimeOutsApply(t *testing.T) {
	t.Parallel()
	st.Timed(t, func(t testing.TB, d time.Duration) {
		errs := make(chan error, 1)
		s := st.Start(t, st.H3(), handler(func(w http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			for block := make([]byte, 64<<10); err == nil; {
				_, err = w.Write(block)
			}
			errs <- err
		}), func(s *ramjet.Server) { s.ReadTimeout, s.WriteTimeout = d, d })
		for method, length := range map[string]int{http.MethodPost: 1, http.MethodGet: 0} {
			call := s.H3Peer().Begin(method, "test", "/", length)
			if err := st.Receive(t, errs, "the handler"); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%s: %v", method, err)
			}
			if res := call.Response(); length == 0 && !res.Cut {
				t.Errorf("got\n%v", res)
			}
		}
		st.Receive(t, s.H3Peer().QUIC.Context().Done(), "the idle connection to close")

		stream, err := s.H3Peer().QUIC.OpenStream()
		must(t, err)
		_, _ = stream.Write([]byte{1, 9}) // the start of a HEADERS frame
		_ = stream.SetReadDeadline(time.Now().Add(st.Patience))
		if _, err := io.ReadAll(stream); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("an unfinished head is waited for without end")
		}
	})
}
