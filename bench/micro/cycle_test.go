package micro

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/ramjet/ramjet"
)

const hello = "Hello, World!"

// BenchmarkCycle runs whole servers on a connection in memory: read, parse, route,
// handle, write.
func BenchmarkCycle(b *testing.B) {
	router := ramjet.NewRouter()
	router.GET("/hello", func(c *ramjet.Context) error { return c.String(http.StatusOK, hello) })
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, hello)
	})
	fast := &fasthttp.Server{NoDefaultServerHeader: true, LazyRequestTime: true, Handler: func(ctx *fasthttp.RequestCtx) {
		if string(ctx.Path()) == "/hello" {
			ctx.SetBodyString(hello)
		}
	}}
	for _, c := range []struct {
		name  string
		serve func(net.Listener) error
	}{
		{"ramjet", (&ramjet.Server{Handler: router}).Serve},
		{"fasthttp", fast.Serve},
		{"nethttp", (&http.Server{Handler: mux}).Serve},
		{"mux-on-ramjet", (&ramjet.Server{Handler: mux}).Serve},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			conn := &scriptedConn{left: b.N, closed: make(chan struct{}), expired: make(chan struct{}, 1)}
			_ = c.serve(&oneListener{conn: conn}) // ends when the connection has closed
			if conn.answered != b.N {
				b.Fatalf("%d right answers to %d requests", conn.answered, b.N)
			}
		})
	}
}

// scriptedConn gives one request to each read.
type scriptedConn struct {
	net.Conn
	closed, expired chan struct{}
	left, answered  int
}

func (c *scriptedConn) Read(p []byte) (int, error) {
	switch {
	case len(p) == 1: // net/http watches for a hang-up until it sets a past deadline
		<-c.expired
		return 0, os.ErrDeadlineExceeded
	case c.left == 0:
		return 0, io.EOF
	}
	c.left--
	return copy(p, simpleGET), nil
}

func (c *scriptedConn) Write(p []byte) (int, error) {
	if bytes.HasPrefix(p, []byte("HTTP/1.1 200")) && bytes.HasSuffix(p, []byte(hello)) {
		c.answered++
	}
	return len(p), nil
}

func (c *scriptedConn) SetReadDeadline(t time.Time) error {
	if !t.IsZero() && t.Unix() < 1e6 {
		c.expired <- struct{}{}
	}
	return nil
}

func (c *scriptedConn) SetWriteDeadline(time.Time) error { return nil }
func (c *scriptedConn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *scriptedConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (c *scriptedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }

func (c *scriptedConn) Close() error {
	close(c.closed)
	return nil
}

// oneListener gives one connection, and fails when that has closed.
type oneListener struct {
	conn     *scriptedConn
	accepted bool
}

func (l *oneListener) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.conn.closed
		return nil, io.EOF
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneListener) Close() error   { return nil }
func (l *oneListener) Addr() net.Addr { return &net.TCPAddr{} }
