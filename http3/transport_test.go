package http3_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/http3"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// A caller makes requests of one server through a Transport.
type caller struct {
	*http3.Transport
	t      *testing.T
	server *st.Server
}

func newCaller(t *testing.T, s *st.Server, cfg http3.TransportConfig) *caller {
	cfg.TLSConfig = st.ClientTLS()
	cfg.TLSConfig.NextProtos, cfg.TLSConfig.ServerName = nil, ""
	tr, err := http3.NewTransport(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, tr.Close()) })
	return &caller{tr, t, s}
}

// echo answers with the protocol and the request's body, and leaves /special to h.
func echo(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/special" && r.ProtoMajor == 3 {
			h(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Proto, string(body))
	}
}

// upgraded returns a caller that has moved to HTTP/3, with a server of echo(special).
func upgraded(t *testing.T, special handler) *caller {
	c := newCaller(t, st.Start(t, st.H3(), echo(special)), http3.TransportConfig{})
	c.upgrade()
	return c
}

func (c *caller) upgrade() {
	c.t.Helper()
	st.Eventually(c.t, "HTTP/3", func() bool { got, _ := c.fetch(c.request("GET /", nil)); return got == "HTTP/3.0" })
}

func (c *caller) request(line string, body io.Reader) *http.Request {
	ctx, cancel := context.WithTimeout(c.t.Context(), st.Patience)
	c.t.Cleanup(cancel)
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(ctx, method, c.server.URL(path), body)
	must(c.t, err)
	return req
}

func (c *caller) fetch(req *http.Request) (string, error) {
	resp, err := c.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (c *caller) expect(req *http.Request, want string) {
	c.t.Helper()
	if got, err := c.fetch(req); got != want || err != nil {
		c.t.Fatalf("%s %s: got %s, %v; want %s", req.Method, req.URL.Path, st.Abridge(got), err, st.Abridge(want))
	}
}

type countedBody struct {
	io.Reader
	closes atomic.Int32
}

func (b *countedBody) Close() error { b.closes.Add(1); return nil }

// once returns a body that cannot be replayed, and must be closed exactly once.
func once(t *testing.T, r io.Reader) io.Reader {
	b := &countedBody{Reader: r}
	t.Cleanup(func() { st.Eventually(t, "the body to be closed once", func() bool { return b.closes.Load() == 1 }) })
	return b
}

func TestTransportMovesToHTTP3OnceItIsAnnounced(t *testing.T) {
	c := newCaller(t, st.Start(t, st.H3(), echo(nil)), http3.TransportConfig{})
	c.expect(c.request("POST /", once(t, strings.NewReader("!"))), "HTTP/2.0!")
	c.upgrade()
	content := st.Payload(1 << 20)
	c.expect(c.request("POST /", once(t, strings.NewReader(content))), "HTTP/3.0"+content)
	c.expect(c.request("POST /", http.NoBody), "HTTP/3.0")
	c.expect(&http.Request{URL: c.request("GET /", nil).URL}, "HTTP/3.0")

	upgrade := c.request("GET /", nil)
	upgrade.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	c.expect(upgrade, "HTTP/1.1")
}

func TestTransportServesAClient(t *testing.T) {
	tr := upgraded(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusTemporaryRedirect) })
	c, err := client.New(client.Config{Transport: tr.Transport, Timeout: st.Patience})
	must(t, err)
	defer c.Close()
	resp, err := c.Do(t.Context(), &client.Request{Method: http.MethodPost, URL: tr.server.URL("/special"), Body: strings.NewReader("!")})
	must(t, err)
	defer resp.Close()
	if got, err := io.ReadAll(resp); string(got) != "HTTP/3.0!" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTransportLeavesHTTP3WhenToldTo(t *testing.T) {
	c := upgraded(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Alt-Svc", "clear") })
	c.expect(c.request("GET /special", nil), "")
	c.expect(c.request("GET /", nil), "HTTP/2.0")

	c = upgraded(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusMisdirectedRequest) })
	c.expect(c.request("POST /special", strings.NewReader("!")), "HTTP/2.0!")
	c.expect(c.request("GET /", nil), "HTTP/2.0")
}

func TestTransportReportsAFaultyRequest(t *testing.T) {
	c := upgraded(t, nil)
	broken := errors.New("the disk has failed")
	if _, err := c.fetch(c.request("POST /", once(t, iotest.ErrReader(broken)))); !errors.Is(err, broken) {
		t.Errorf("with a failing body: %v", err)
	}
	req := c.request("POST /", once(t, strings.NewReader("!")))
	req.Header.Set("Name", "a\r\nb")
	if _, err := c.fetch(req); err == nil || req.Context().Err() != nil {
		t.Errorf("with a line break in a field: %v", err)
	}
	for _, length := range []int64{2, 9} {
		req = c.request("POST /", once(t, strings.NewReader("four")))
		req.ContentLength = length
		if got, err := c.fetch(req); err == nil || req.Context().Err() != nil {
			t.Errorf("with 4 bytes for %d: %q, %v", length, got, err)
		}
	}
	c.expect(c.request("GET /", nil), "HTTP/3.0")
}

func TestTransportTakesAnAnswerThatCutsTheUploadShort(t *testing.T) {
	c := upgraded(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "too large") })
	c.expect(c.request("POST /special", once(t, strings.NewReader(st.Payload(4<<20)))), "too large")
}

func holdOpen(w http.ResponseWriter, r *http.Request) {
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

func TestCancellingReachesBodyAndServer(t *testing.T) {
	ended := make(chan struct{})
	c := upgraded(t, func(w http.ResponseWriter, r *http.Request) { holdOpen(w, r); close(ended) })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	resp, err := c.RoundTrip(c.request("GET /special", nil).WithContext(ctx))
	must(t, err)
	defer resp.Body.Close()
	cancel()
	if _, err := io.ReadAll(resp.Body); !errors.Is(err, context.Canceled) {
		t.Errorf("read: %v", err)
	}
	st.Receive(t, ended, "the handler")
}

func TestOnlyCloseEndsABusyConnection(t *testing.T) {
	c := upgraded(t, holdOpen)
	resp, err := c.RoundTrip(c.request("GET /special", nil))
	must(t, err)
	defer resp.Body.Close()
	c.CloseIdleConnections()
	c.expect(c.request("GET /", nil), "HTTP/3.0")

	must(t, c.Close())
	if _, err := io.ReadAll(resp.Body); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("read: %v", err)
	}
	if _, err := c.fetch(c.request("POST /", once(t, strings.NewReader("!")))); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestIdleConnectionIsClosedAndReplaced(t *testing.T) {
	c := upgraded(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	first, _ := c.fetch(c.request("GET /special", nil))
	c.expect(c.request("GET /special", nil), first)
	c.CloseIdleConnections()
	c.upgrade()
	second, _ := c.fetch(c.request("GET /special", nil))
	if _, _, err := net.SplitHostPort(second); err != nil || second == first {
		t.Errorf("went from %q to %q", first, second)
	}
}
