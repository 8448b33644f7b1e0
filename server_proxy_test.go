package ramjet_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// startProxy starts an httputil.ReverseProxy in front of upstream. Both run in
// mode m.
func startProxy(t *testing.T, m st.Mode, upstream http.HandlerFunc) *st.Server {
	t.Helper()
	back := st.Start(t, m, upstream)
	target, err := url.Parse(back.URL(""))
	if err != nil {
		t.Fatal(err)
	}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ErrorLog: log.New(back.Log, "proxy: ", 0)}
	front := st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
	transport := back.Client().Transport.(*http.Transport) // after New, so that its pool closes before the leak check
	transport.DisableKeepAlives = m.H2                     // a cancelled stream may keep its connection busy until after that
	proxy.Transport = transport
	front.Start(st.Listen(t))
	return front
}

func dialProxy(t *testing.T, m st.Mode, upstream http.HandlerFunc) *st.Conn {
	t.Helper()
	return startProxy(t, m, upstream).Dial()
}

func TestReverseProxyStreams(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) { expectEchoStream(t, dialProxy(t, m, echoStream)) })
}

func TestReverseProxyPassesHintsBodiesAndTrailers(t *testing.T) {
	t.Parallel()
	payload := st.Payload(500_000)
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := dialProxy(t, m, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Trailer", "Sum")
			say(w, string(body))
			w.Header().Set("Sum", "1")
		})
		for _, request := range []string{sized(payload), chunked(chunk(payload) + lastChunk)} {
			c.Send(request)
			c.Expect(http.StatusEarlyHints, "")
			if res := c.Expect(200, payload); res.Trailer.Get("Sum") != "1" {
				t.Errorf("got\n%v", res)
			}
		}
	})
}

func TestReverseProxyUpgrades(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := dialProxy(t, m, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "Upgrade")
			w.Header().Set("Upgrade", "echo")
			w.WriteHeader(http.StatusSwitchingProtocols)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.CopyN(conn, conn, 6)
				_ = conn.Close()
			}
		})
		c.Send(st.Get("/", "Connection: Upgrade", "Upgrade: echo"))
		c.Expect(http.StatusSwitchingProtocols, "")
		for _, message := range []string{"one", "two"} {
			c.Send(message)
			c.ExpectBytes(message)
		}
		c.ExpectClosed()
	})
}

func TestReverseProxyDoesNotPassACutBodyAsWhole(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := dialProxy(t, m, func(w http.ResponseWriter, _ *http.Request) {
			say(w, "half")
			flushNow(w)
			panic(http.ErrAbortHandler)
		})
		c.Send(st.Get("/"))
		if res := c.Response(); !res.Cut {
			t.Errorf("got\n%v", res)
		}
	})
}

func TestReverseProxyPassesCancellationUpstream(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		events := make(chan struct{}, 2)
		c := dialProxy(t, m, func(_ http.ResponseWriter, r *http.Request) {
			events <- struct{}{}
			<-r.Context().Done()
			events <- struct{}{}
		})
		c.Send(st.Get("/"))
		st.Receive(t, events, "the upstream handler")
		c.Hangup()
		st.Receive(t, events, "the upstream context to end")
	})
}
