package servertest

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"
)

// Conn is a client connection that a test drives byte by byte. No read or
// write waits longer than Patience. Methods that return no error fail the test
// instead, so they belong on the test's goroutine.
type Conn struct {
	net.Conn               // a *tls.Conn in the TLS modes
	Raw      net.Conn      // the socket
	Reader   *bufio.Reader // all input passes through it

	t testing.TB
}

// Dial connects to addr, over TLS unless config is nil. The connection closes
// when the test ends.
func Dial(t testing.TB, addr net.Addr, config *tls.Config) *Conn {
	t.Helper()
	raw, err := net.DialTimeout(addr.Network(), addr.String(), Patience)
	if err != nil {
		t.Fatalf("dial: %v", err)
	}
	t.Cleanup(func() { _ = raw.Close() })
	c := &Conn{Conn: patientConn{raw}, Raw: raw, t: t}
	if config != nil {
		tc := tls.Client(c.Conn, config)
		if err := tc.Handshake(); err != nil {
			t.Fatalf("TLS handshake: %v", err)
		}
		c.Conn = tc
	}
	c.Reader = bufio.NewReader(c.Conn)
	return c
}

type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(Patience)) // Read reports a closed connection
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(Patience))
	return c.Conn.Write(p)
}

// Get returns the bytes of an HTTP/1.1 GET request with the given field lines.
func Get(target string, fields ...string) string { return Head(http.MethodGet, target, fields...) }

// Head returns the head of an HTTP/1.1 request with the given field lines.
func Head(method, target string, fields ...string) string {
	head := method + " " + target + " HTTP/1.1\r\nHost: test\r\n"
	for _, f := range fields {
		head += f + "\r\n"
	}
	return head + "\r\n"
}

func (c *Conn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// Send writes s in one call.
func (c *Conn) Send(s string) {
	c.t.Helper()
	if _, err := io.WriteString(c, s); err != nil {
		c.t.Fatalf("send %.60q: %v", s, err)
	}
}

// Response reads one response, to any method but HEAD.
func (c *Conn) Response() *Response {
	c.t.Helper()
	res, err := ReadResponse(c.Reader, http.MethodGet)
	if err != nil {
		c.t.Fatalf("read response: %v", err)
	}
	return res
}

// Expect reads one response, which must be whole and have this status and body.
func (c *Conn) Expect(status int, body string) *Response {
	c.t.Helper()
	res := c.Response()
	if res.Status != status || res.Body != body || res.Cut {
		c.t.Fatalf("want status %d and body %.80q (%d bytes), got\n%v", status, body, len(body), res)
	}
	return res
}

// ExpectBytes reads len(want) bytes, which must be want.
func (c *Conn) ExpectBytes(want string) {
	c.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); err != nil || string(got) != want {
		c.t.Fatalf("read %.80q, %v; want %.80q", got[:n], err, want)
	}
}

// Rest reads until the server closes or resets the connection.
func (c *Conn) Rest() string {
	c.t.Helper()
	rest, err := io.ReadAll(c)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection is still open, after %.200q", rest)
	}
	return string(rest)
}

// ExpectClosed waits for the server to end the connection, sending nothing more.
func (c *Conn) ExpectClosed() {
	c.t.Helper()
	if rest := c.Rest(); rest != "" {
		c.t.Fatalf("want the connection closed, got %.200q", rest)
	}
}

// CloseWrite tells the server that nothing more will be sent.
func (c *Conn) CloseWrite() {
	if tc, ok := c.Conn.(*tls.Conn); ok {
		_ = tc.CloseWrite() // the server may have closed first
	}
	if raw, ok := c.Raw.(interface{ CloseWrite() error }); ok {
		_ = raw.CloseWrite()
	}
}

// Hangup closes the connection in good order.
func (c *Conn) Hangup() { _ = c.Close() }

// Reset closes the connection with a TCP reset.
func (c *Conn) Reset() {
	if raw, ok := c.Raw.(*net.TCPConn); ok {
		_ = raw.SetLinger(0)
	}
	_ = c.Raw.Close()
}
