package client_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// A way is one way through the client.
type way struct {
	name      string
	roundTrip bool // rather than Do
	layered   bool // with Config.Middleware
	wrapped   bool // DialContext hides the *net.TCPConn
}

var (
	allWays = []way{
		{name: "do"},
		{name: "do-layered", layered: true},
		{name: "do-wrapped", wrapped: true},
		{name: "roundtrip", roundTrip: true},
		{name: "roundtrip-layered-wrapped", roundTrip: true, layered: true, wrapped: true},
	}
	doWays, roundTripWays = allWays[:3], allWays[3:]

	plainModes = servertest.ModesOf(servertest.NetHTTP) // HTTP/1.1 only, and those of a script
	fewModes   = append(plainModes[:2:2], servertest.Mode{Impl: servertest.NetHTTP, TLS: true, H2: true})
	allModes   = servertest.WithH2(servertest.ModesOf(servertest.NetHTTP, servertest.Auto))
)

// A rig is a subtest, with its way and its kind of server.
type rig struct {
	*testing.T
	way
	servertest.Mode
	dials atomic.Int32
}

// each runs f for every pair of a mode and a way. The ways run at once.
func each(t *testing.T, modes []servertest.Mode, ways []way, f func(*rig)) {
	t.Helper()
	servertest.Run(t, modes, func(t *testing.T, m servertest.Mode) {
		var wg sync.WaitGroup
		for _, w := range ways {
			wg.Go(func() { t.Run(w.name, func(t *testing.T) { f(&rig{T: t, way: w, Mode: m}) }) })
		}
		wg.Wait()
	})
}

// ctx turns a hang into a failure.
func (r *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), servertest.Patience)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) serve(h http.HandlerFunc) string { return servertest.Start(r.T, r.Mode, h).URL("") }

func (r *rig) wantDials(n int32) {
	r.Helper()
	if got := r.dials.Load(); got != n {
		r.Errorf("%d connections were made, want %d", got, n)
	}
}

type tripper func(*http.Request) (*http.Response, error)

func (f tripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func direct(*http.Request) (*url.URL, error) { return nil, nil }

func dialLoopback(ctx context.Context, network, addr string) (net.Conn, error) {
	if !strings.HasPrefix(addr, "127.0.0.1:") {
		return nil, fmt.Errorf("the test dialled %s", addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

func (r *rig) protocols() *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(!r.H2)
	p.SetHTTP2(r.H2)
	p.SetUnencryptedHTTP2(r.H2)
	return p
}

// A caller is a client that is used in its rig's way.
type caller struct {
	*client.Client
	r *rig
}

func (r *rig) client(cfg client.Config) caller {
	r.Helper()
	if cfg.TLSConfig == nil {
		cfg.TLSConfig = servertest.ClientTLS()
	}
	dial := cfg.DialContext
	if dial == nil {
		dial = dialLoopback
	}
	cfg.Proxy, cfg.Protocols = direct, r.protocols()
	cfg.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		r.dials.Add(1)
		conn, err := dial(ctx, network, addr)
		if err == nil && r.wrapped {
			conn = struct{ net.Conn }{conn}
		}
		return conn, err
	}
	if r.layered {
		cfg.Middleware = append(cfg.Middleware, func(next http.RoundTripper) http.RoundTripper { return tripper(next.RoundTrip) })
	}
	c, err := client.New(cfg)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { c.Close() })
	return caller{c, r}
}

// A reply is a response from either door.
type reply struct {
	io.ReadCloser
	status  int
	header  http.Header
	trailer func(string) string
}

func (c caller) try(ctx context.Context, req client.Request) (*reply, error) {
	if !c.r.roundTrip {
		resp, err := c.Do(ctx, &req)
		if err != nil {
			return nil, err
		}
		header := http.Header{}
		for name, value := range resp.Headers() {
			header[name] = append(header[name], value)
		}
		return &reply{resp, resp.StatusCode(), header, resp.Trailer}, nil
	}
	std, err := standardRequest(ctx, req)
	if err != nil {
		return nil, err
	}
	resp, err := c.RoundTrip(std)
	if err != nil {
		return nil, err
	}
	return &reply{resp.Body, resp.StatusCode, resp.Header, func(name string) string { return resp.Trailer.Get(name) }}, nil
}

func standardRequest(ctx context.Context, req client.Request) (*http.Request, error) {
	std, err := http.NewRequestWithContext(ctx, "", req.URL, req.Body)
	if err != nil {
		return nil, err
	}
	std.Method, std.Host, std.Trailer = req.Method, req.Host, req.Trailer
	if req.Header != nil {
		std.Header = req.Header
	}
	if req.ContentLength != 0 {
		std.ContentLength = req.ContentLength
	}
	if req.GetBody != nil {
		std.GetBody = req.GetBody
	}
	return std, nil
}

func (c caller) open(req client.Request) *reply {
	c.r.Helper()
	resp, err := c.try(c.r.ctx(), req)
	if err != nil {
		c.r.Fatal(err)
	}
	return resp
}

// fetch returns the whole body, or the first error on the way to it.
func (c caller) fetch(req client.Request) (*reply, string, error) {
	resp, err := c.try(c.r.ctx(), req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Close()
	body, err := io.ReadAll(resp)
	return resp, string(body), err
}

func (c caller) want(req client.Request, status int, body string) *reply {
	c.r.Helper()
	resp, got, err := c.fetch(req)
	if err != nil {
		c.r.Fatalf("%s %s: %v", req.Method, req.URL, err)
	}
	if resp.status != status || got != body {
		c.r.Fatalf("%s %s: got %d %.200q, want %d %.200q", req.Method, req.URL, resp.status, got, status, body)
	}
	return resp
}

func get(url string) client.Request { return client.Request{URL: url} }

func post(url string, body io.Reader) client.Request {
	return client.Request{Method: http.MethodPost, URL: url, Body: body}
}

func (r *rig) wantError(err error, phase client.Phase, sent bool) {
	r.Helper()
	e, ok := errors.AsType[*client.Error](err)
	if !ok {
		r.Fatalf("got %v, want a *client.Error", err)
	}
	if e.Phase != phase || e.Sent != sent {
		r.Errorf("%v: phase %q and Sent %t, want %q and %t", err, e.Phase, e.Sent, phase, sent)
	}
	if strings.Contains(err.Error(), "secret") {
		r.Errorf("a secret is in %q", err)
	}
}

func (r *rig) wantRead(from io.Reader, want string) {
	r.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(from, got); err != nil || string(got) != want {
		r.Fatalf("read %q, %v; want %q", got[:n], err, want)
	}
}

func echo(w http.ResponseWriter, req *http.Request) {
	if body, err := io.ReadAll(req.Body); err == nil {
		_, _ = w.Write(body)
	}
}

// A watchedBody is a request body of no known type, which counts its closes.
type watchedBody struct {
	io.Reader
	closes atomic.Int32
}

func watched(s string) *watchedBody { return &watchedBody{Reader: strings.NewReader(s)} }

func (b *watchedBody) Close() error {
	b.closes.Add(1)
	if c, ok := b.Reader.(io.Closer); ok {
		return c.Close()
	}
	return nil
}

func (r *rig) wantClosed(b *watchedBody) {
	r.Helper()
	servertest.Eventually(r.T, "the request body to be closed", func() bool { return b.closes.Load() > 0 })
	if n := b.closes.Load(); n != 1 {
		r.Errorf("the request body was closed %d times", n)
	}
}

// A scripted is the server's end of a connection. Its methods ignore errors, since
// what the client gets is what counts.
type scripted struct {
	net.Conn
	in *bufio.Reader
}

func (s scripted) send(text string) { _, _ = io.WriteString(s.Conn, text) }

// head reads a request's head. It is nil if the client has gone.
func (s scripted) head() *http.Request {
	req, _ := http.ReadRequest(s.in)
	return req
}

// request reads a whole request, and returns its body.
func (s scripted) request() (string, bool) {
	req := s.head()
	if req == nil {
		return "", false
	}
	body, err := io.ReadAll(req.Body)
	return string(body), err == nil
}

// rest returns what comes until the client closes.
func (s scripted) rest() string {
	b, _ := io.ReadAll(s.in)
	return string(b)
}

// answer gives each further request the text, followed by its own body.
func (s scripted) answer(text string) {
	for body, ok := s.request(); ok; body, ok = s.request() {
		s.send(okWith(text + body))
	}
}

func okWith(body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

// script starts a server that runs one function for each connection and then closes
// it. Any further connections answer "fresh".
func (r *rig) script(scripts ...func(scripted)) string {
	ln, scheme := servertest.Listen(r.T), "http://"
	if r.TLS {
		ln, scheme = tls.NewListener(ln, servertest.ServerTLS()), "https://"
	}
	ctx, stop := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	r.Cleanup(func() { stop(); ln.Close(); wg.Wait() })
	wg.Go(func() {
		for i := 0; ; i++ {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { conn.Close() })
			wg.Go(func() {
				defer conn.Close()
				if s := (scripted{conn, bufio.NewReader(conn)}); i < len(scripts) {
					scripts[i](s)
				} else {
					s.answer("fresh")
				}
			})
		}
	})
	return scheme + ln.Addr().String()
}

// await is for handlers and scripts, which must not outlast their test.
func (r *rig) await(ch <-chan struct{}) {
	select {
	case <-ch:
	case <-r.Context().Done():
	}
}
