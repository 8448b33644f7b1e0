package servertest

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/quic-go/quic-go"
	quichttp "github.com/quic-go/quic-go/http3"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/http3"
)

// H3 returns the mode for HTTP/3. There is only one, since no engine has a part in it.
func H3() Mode { return Mode{Impl: Auto, TLS: true, H3: true} }

// ListenPair returns a TCP and a UDP socket on one free port number of 127.0.0.1.
func ListenPair(t testing.TB) (net.Listener, net.PacketConn) {
	t.Helper()
	tcp, udp, err := http3.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatalf("listen: %v", err)
	}
	t.Cleanup(func() { _, _ = tcp.Close(), udp.Close() })
	return tcp, udp
}

func startH3(t testing.TB, m Mode, h http.Handler, configure []func(*ramjet.Server)) *Server {
	t.Helper()
	tcp, udp := ListenPair(t)
	s := New(t, m, h, configure...)
	s.StartH3(tcp, udp, nil)
	return s
}

// StartH3 is like Start, with HTTP/3 on udp.
func (s *Server) StartH3(tcp net.Listener, udp net.PacketConn, opts *http3.Options) <-chan error {
	s.Addr = tcp.Addr()
	return s.Go(func() error { return http3.ServeTLS(s.Ramjet, tcp, udp, "", "", opts) })
}

// H3TLS is like ClientTLS, but offers only HTTP/3.
func H3TLS() *tls.Config {
	config := ClientTLS()
	config.NextProtos = []string{quichttp.NextProtoH3}
	return config
}

// H3Transport returns a transport that speaks nothing but HTTP/3, until the test ends.
func H3Transport(t testing.TB) *quichttp.Transport {
	tr := &quichttp.Transport{TLSClientConfig: H3TLS(), QUICConfig: &quic.Config{HandshakeIdleTimeout: Patience}}
	t.Cleanup(func() { _ = tr.Close() })
	return tr
}

// An H3Peer is a client on one QUIC connection.
type H3Peer struct {
	QUIC *quic.Conn

	t      testing.TB
	client *quichttp.ClientConn
}

// h3Window is how much of a response an H3Peer lets the server send ahead.
const h3Window = 256 << 10

// H3Peer connects to the server. The connection closes when the test ends.
func (s *Server) H3Peer() *H3Peer {
	s.t.Helper()
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatalf("listen: %v", err)
	}
	s.t.Cleanup(func() { _ = udp.Close() })
	conn, err := quic.Dial(s.t.Context(), udp, net.UDPAddrFromAddrPort(s.Addr.(*net.TCPAddr).AddrPort()), H3TLS(), &quic.Config{
		HandshakeIdleTimeout: Patience, InitialStreamReceiveWindow: h3Window, MaxStreamReceiveWindow: h3Window,
	})
	if err != nil {
		s.t.Fatalf("QUIC handshake: %v", err)
	}
	p := &H3Peer{QUIC: conn, t: s.t, client: (&quichttp.Transport{DisableCompression: true}).NewClientConn(conn)}
	s.t.Cleanup(p.Hangup)
	return p
}

// Hangup closes the connection.
func (p *H3Peer) Hangup() {
	_ = p.QUIC.CloseWithError(quic.ApplicationErrorCode(quichttp.ErrCodeNoError), "")
}

// An H3Call is a request of an H3Peer's.
type H3Call struct {
	Body io.WriteCloser                 // the request's
	Head func() (*http.Response, error) // waits for the response to begin

	t   testing.TB
	ctx context.Context
}

// Begin sends the head of a request, with the target as it stands, for a body of this
// length: -1 if it is not known. Fields are like "Name: value".
func (p *H3Peer) Begin(method, host, target string, length int, fields ...string) *H3Call {
	ctx, cancel := context.WithTimeout(p.t.Context(), 4*Patience)
	p.t.Cleanup(cancel)
	req := &http.Request{
		Method: method, URL: &url.URL{Scheme: "https", Host: host, Opaque: "//" + host + target},
		Header: http.Header{"User-Agent": {""}}, ContentLength: int64(length),
	}
	for _, line := range fields {
		name, value, _ := strings.Cut(line, ":")
		req.Header.Add(name, strings.TrimSpace(value))
	}
	body, w := io.Pipe()
	context.AfterFunc(ctx, func() { _ = body.Close() })
	if length != 0 {
		req.Body = body
	}
	head := sync.OnceValues(func() (*http.Response, error) { return p.client.RoundTrip(req.WithContext(ctx)) })
	go func() { _, _ = head() }()
	return &H3Call{Body: w, Head: head, t: p.t, ctx: ctx}
}

// Get sends a whole GET request.
func (p *H3Peer) Get(target string, fields ...string) *H3Call {
	return p.Begin(http.MethodGet, "test", target, 0, fields...)
}

// Response waits for the end of the response.
func (c *H3Call) Response() *Response {
	c.t.Helper()
	res := &Response{Cut: true}
	if resp, err := c.Head(); err == nil {
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		res = &Response{"HTTP/3 " + strconv.Itoa(resp.StatusCode), resp.StatusCode, resp.Header, string(body), resp.Trailer, err != nil}
	}
	if c.ctx.Err() != nil {
		c.t.Fatalf("gave up waiting for a response, after\n%v", res)
	}
	return res
}

// Expect waits for the response, which must be whole and have this status and body.
func (c *H3Call) Expect(status int, body string) *Response {
	c.t.Helper()
	res := c.Response()
	if res.Status != status || res.Body != body || res.Cut {
		c.t.Fatalf("want status %d and body %s, got\n%v", status, Abridge(body), res)
	}
	return res
}
