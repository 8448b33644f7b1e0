package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// A poolClient is a client that knows its sockets and goroutines. One of either that
// outlives Close fails the test.
type poolClient struct {
	*client.Client
	t     testing.TB
	label string

	mu      sync.Mutex
	sockets []*net.TCPConn
}

// poolNew returns a client for a server of mode m. A DialContext in cfg must end in
// poolDial.
func poolNew(t testing.TB, m servertest.Mode, cfg client.Config) *poolClient {
	t.Helper()
	if cfg.Proxy == nil {
		cfg.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	return poolNewWithEnvironment(t, m, cfg)
}

func poolNewWithEnvironment(t testing.TB, m servertest.Mode, cfg client.Config) *poolClient {
	t.Helper()
	c := &poolClient{t: t}
	c.label = fmt.Sprintf("%p", c)
	// Goroutines inherit this from the test's, which tells them from other tests'.
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("client", c.label)))
	if cfg.TLSConfig == nil {
		cfg.TLSConfig = servertest.ClientTLS()
	}
	if cfg.Protocols == nil {
		cfg.Protocols = poolProtocols(!m.H2 || m.TLS, m.H2, m.H2)
	}
	dial := cfg.DialContext
	if dial == nil {
		dial = poolDial
	}
	cfg.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.sockets = append(c.sockets, conn.(*net.TCPConn))
		}
		return conn, err
	}
	var err error
	c.Client, err = client.New(cfg)
	poolMust(t, err)
	t.Cleanup(c.closeAndCheck)
	return c
}

func poolDial(ctx context.Context, network, addr string) (net.Conn, error) {
	if !strings.HasPrefix(addr, "127.0.0.1:") {
		return nil, fmt.Errorf("%s is not a test's server", addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

func poolProtocols(http1, http2, cleartext bool) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(http1)
	p.SetHTTP2(http2)
	p.SetUnencryptedHTTP2(cleartext)
	return p
}

func (c *poolClient) closeAndCheck() {
	c.t.Helper()
	closed := make(chan error, 1)
	go func() { closed <- c.Close() }()
	poolMust(c.t, servertest.Receive(c.t, closed, "Close to return"))
	if n := c.open(); n > 0 {
		c.t.Errorf("%d sockets are open after Close", n)
	}
	c.awaitNoGoroutines()
}

func (c *poolClient) awaitNoGoroutines() {
	c.t.Helper()
	var left string
	defer func() {
		if left != "" {
			c.t.Log(left)
		}
	}()
	servertest.Eventually(c.t, "the client's goroutines to end", func() bool {
		var all strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&all, 1) // a Builder cannot fail
		left = ""
		for stack := range strings.SplitSeq(all.String(), "\n\n") {
			if strings.Contains(stack, strconv.Quote(c.label)) && strings.Contains(stack, "/internal/transport.") {
				left += stack + "\n"
			}
		}
		return left == ""
	})
}

func (c *poolClient) dials() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sockets)
}

func (c *poolClient) open() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, socket := range c.sockets {
		if raw, err := socket.SyscallConn(); err == nil && raw.Control(func(uintptr) {}) == nil {
			n++
		}
	}
	return n
}

func (c *poolClient) wantDials(n int) {
	c.t.Helper()
	if got := c.dials(); got != n {
		c.t.Errorf("%d connections were made, want %d", got, n)
	}
}

func (c *poolClient) awaitOpen(n int) {
	c.t.Helper()
	servertest.Eventually(c.t, fmt.Sprint(n, " sockets to be open"), func() bool { return c.open() == n })
}

// A poolCall is a request under way.
type poolCall struct {
	t      testing.TB
	cancel context.CancelFunc
	headed chan struct{} // closed when Do has returned
	resp   *client.Response
	err    error
}

func (c *poolClient) start(req *client.Request) *poolCall {
	return c.startWith(context.Background(), req)
}

func (c *poolClient) startWith(ctx context.Context, req *client.Request) *poolCall {
	ctx, cancel := context.WithCancel(ctx)
	c.t.Cleanup(cancel)
	call := &poolCall{t: c.t, cancel: cancel, headed: make(chan struct{})}
	go func() {
		defer close(call.headed)
		call.resp, call.err = c.Do(ctx, req)
	}()
	return call
}

func (c *poolClient) get(url string) *poolCall { return c.start(&client.Request{URL: url}) }

func (c *poolClient) post(url string, body io.Reader) *poolCall {
	return c.start(&client.Request{Method: http.MethodPost, URL: url, Body: body})
}

func (c *poolClient) getMany(n int, url string) (calls []*poolCall) {
	for range n {
		calls = append(calls, c.get(url))
	}
	return calls
}

// head waits for the response's head.
func (call *poolCall) head() *client.Response {
	call.t.Helper()
	servertest.Receive(call.t, call.headed, "a response")
	poolMust(call.t, call.err)
	return call.resp
}

func (call *poolCall) finish() ([]byte, error) {
	call.t.Helper()
	if servertest.Receive(call.t, call.headed, "a response"); call.err != nil {
		return nil, call.err
	}
	var body []byte
	read := make(chan error, 1)
	go func() {
		var err error
		body, err = call.resp.Bytes()
		read <- err
	}()
	err := servertest.Receive(call.t, read, "the end of a body")
	return body, err
}

func (call *poolCall) want(status int, body string) {
	call.t.Helper()
	got, err := call.finish()
	poolMust(call.t, err)
	if call.resp.StatusCode() != status || string(got) != body {
		call.t.Fatalf("got %d and %d bytes %.40q, want %d and %d bytes %.40q", call.resp.StatusCode(), len(got), got, status, len(body), body)
	}
}

// wantError requires Do or the body to fail, with cause if that is not nil, and in
// phase if that is not empty.
func (call *poolCall) wantError(phase client.Phase, cause error) *client.Error {
	call.t.Helper()
	_, err := call.finish()
	failure, ok := errors.AsType[*client.Error](err)
	if !ok || cause != nil && !errors.Is(err, cause) || phase != "" && failure.Phase != phase {
		call.t.Fatalf("got error %v, want phase %q and cause %v", err, phase, cause)
	}
	return failure
}

// wantUnsent is wantError for a request that no server can have acted on.
func (call *poolCall) wantUnsent(phase client.Phase, cause error) *client.Error {
	call.t.Helper()
	err := call.wantError(phase, cause)
	if err.Sent {
		call.t.Errorf("%v: Sent is true", err)
	}
	return err
}

func poolWantAll(calls []*poolCall, body string) {
	for _, call := range calls {
		call.t.Helper()
		call.want(http.StatusOK, body)
	}
}

func poolMust(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// poolNoise is content in which any part out of place shows.
var poolNoise = sync.OnceValue(func() string {
	b := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
	return string(b)
})

// poolOpaque returns a body of unknown length that cannot be made anew.
func poolOpaque(content string) io.Reader { return struct{ io.Reader }{strings.NewReader(content)} }

// poolPipe returns a body whose Read blocks until it is written to or closed.
func poolPipe(t testing.TB) (*io.PipeReader, *io.PipeWriter) {
	r, w := io.Pipe()
	context.AfterFunc(t.Context(), func() { w.CloseWithError(t.Context().Err()) })
	return r, w
}

// poolSite answers "ok": on /hold once the gate has opened, and on /half with the
// gate between the two letters. /echo returns the request's body when it has it all.
func poolSite(gate *servertest.Gate) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hold":
			gate.Hold()
		case "/half":
			_, _ = io.WriteString(w, "o")
			w.(http.Flusher).Flush()
			gate.Hold()
			_, _ = io.WriteString(w, "k")
			return
		case "/echo":
			var body bytes.Buffer
			if _, err := body.ReadFrom(r.Body); err != nil {
				panic(http.ErrAbortHandler)
			}
			_, _ = body.WriteTo(w)
			return
		}
		_, _ = io.WriteString(w, "ok")
	})
}

// poolModes has each protocol in cleartext and over TLS.
func poolModes() []servertest.Mode { return servertest.WithH2(poolHTTP1Modes()) }

func poolHTTP1Modes() []servertest.Mode { return servertest.ModesOf(servertest.Auto) }
