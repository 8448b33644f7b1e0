package websocket_test

import (
	"bytes"
	"compress/flate"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

const (
	text   = websocket.MessageText
	binary = websocket.MessageBinary
)

var compressing = &websocket.Options{Compression: true}

func everywhere(t *testing.T, f func(*testing.T, servertest.Mode)) {
	t.Parallel()
	servertest.Run(t, servertest.Modes(), f)
}

func onEngines(t *testing.T, f func(*testing.T, servertest.Mode)) {
	t.Parallel()
	servertest.Run(t, servertest.Engines(), f)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patient returns a context that ends only if the test has hung or is over.
func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
	t.Cleanup(cancel)
	return ctx
}

// async runs f on a goroutine.
func async(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func serve(t testing.TB, m servertest.Mode, opts *websocket.Options, h func(context.Context, *websocket.Conn) error, configure ...func(*ramjet.Server)) *servertest.Server {
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		conn, err := websocket.Upgrade(c, opts)
		if err != nil {
			return err
		}
		return h(c.Context(), conn)
	})
	return servertest.Start(t, m, r, configure...)
}

func echo(ctx context.Context, conn *websocket.Conn) error {
	var buf []byte
	for {
		typ, msg, err := conn.AppendRead(ctx, buf[:0])
		if buf = msg; err != nil {
			return err
		}
		if err := conn.Write(ctx, typ, msg); err != nil {
			return err
		}
	}
}

// A site hands its connections to the test, so they outlive their handlers.
type site struct {
	*servertest.Server
	t     testing.TB
	conns chan *websocket.Conn
}

func newSite(t testing.TB, m servertest.Mode, opts *websocket.Options) *site {
	conns := make(chan *websocket.Conn, 1)
	return &site{serve(t, m, opts, func(_ context.Context, conn *websocket.Conn) error {
		conns <- conn
		return nil
	}), t, conns}
}

func (s *site) accepted() *websocket.Conn {
	return servertest.Receive(s.t, s.conns, "the handler")
}

// scripted returns a server's connection and its scripted client.
func (s *site) scripted() (*websocket.Conn, *peer) {
	p := connect(s.t, s.Server)
	return s.accepted(), p
}

func dial(t testing.TB, s *servertest.Server, opts *websocket.Options) *websocket.Conn {
	t.Helper()
	all := &websocket.DialOptions{TLSConfig: servertest.ClientTLS()}
	if opts != nil {
		all.Options = *opts
	}
	conn, _, err := websocket.Dial(patient(t), strings.Replace(s.URL("/"), "http", "ws", 1), all)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(websocket.StatusNormalClosure, "") })
	return conn
}

func expectMessage(t testing.TB, conn *websocket.Conn, typ websocket.MessageType, want string) {
	t.Helper()
	if gotType, got, err := conn.Read(patient(t)); err != nil || gotType != typ || string(got) != want {
		t.Fatalf("read type %d, %.40q (%d bytes), %v; want type %d, %.40q (%d bytes)", gotType, got, len(got), err, typ, want, len(want))
	}
}

func expectEcho(t testing.TB, conn *websocket.Conn, typ websocket.MessageType, msg string) {
	t.Helper()
	must(t, conn.Write(patient(t), typ, []byte(msg)))
	expectMessage(t, conn, typ, msg)
}

func expectStatus(t testing.TB, err error, want websocket.StatusCode) {
	t.Helper()
	if websocket.CloseStatus(err) != want {
		t.Fatalf("got %v, want the status %d", err, want)
	}
}

// expectEnd waits for conn to close with nobody reading it.
func expectEnd(t testing.TB, conn *websocket.Conn, want websocket.StatusCode) error {
	t.Helper()
	servertest.Receive(t, conn.Done(), "the connection to close")
	_, _, err := conn.Read(patient(t))
	expectStatus(t, err, want)
	return err
}

// A peer is a client that the test drives frame by frame.
type peer struct {
	*servertest.Conn
	t        testing.TB
	receiver ws.Receiver
}

var upgradeFields = []string{
	"Connection: keep-alive, Upgrade", "Upgrade: WebSocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
	"Sec-WebSocket-Extensions: permessage-deflate",
}

// connect sends early in one write with the request.
func connect(t testing.TB, s *servertest.Server, early ...string) *peer {
	t.Helper()
	p := &peer{Conn: s.Dial(), t: t, receiver: ws.Receiver{Compression: true}}
	p.Send(servertest.Get("/", upgradeFields...) + strings.Join(early, ""))
	if head, err := servertest.ReadHead(p.Reader); err != nil || head.Status != http.StatusSwitchingProtocols {
		t.Fatalf("the answer is %v, %v", head, err)
	}
	return p
}

func masked(h ws.Header, payload string) string {
	h.Masked, h.Key = true, 0x1a2b3c4d
	return string(ws.AppendFrame(nil, h, []byte(payload)))
}

func frame(opcode ws.Opcode, payload string) string {
	return masked(ws.Header{Opcode: opcode, Final: true}, payload)
}

func fragment(opcode ws.Opcode, payload string) string {
	return masked(ws.Header{Opcode: opcode}, payload)
}

func compressed(opcode ws.Opcode, payload string) string {
	return masked(ws.Header{Opcode: opcode, Final: true, Compressed: true}, payload)
}

func closeFrame(code int, reason string) string {
	return frame(ws.Close, string(ws.ClosePayload(code, reason)))
}

// deflate returns the blocks of s, which may refer to earlier. If final, the last one is.
func deflate(earlier, s string, final bool) string {
	var b bytes.Buffer
	w, _ := flate.NewWriterDict(&b, flate.BestCompression, []byte(earlier))
	if _, _ = io.WriteString(w, s); final {
		_ = w.Close()
		return b.String()
	}
	_ = w.Flush()
	return b.String()[:b.Len()-4]
}

func (p *peer) next() (ws.Header, string) {
	p.t.Helper()
	for n := 2; ; n++ {
		b, err := p.Reader.Peek(n)
		must(p.t, err)
		h, size, fault := p.receiver.Next(b)
		if fault != nil {
			p.t.Fatalf("the server sent %x: %s", b, fault.Reason)
		} else if size > 0 {
			whole := make([]byte, size+int(h.Length))
			_, err := io.ReadFull(p, whole)
			must(p.t, err)
			return h, string(whole[size:])
		}
	}
}

func (p *peer) expect(opcode ws.Opcode, want string) {
	p.t.Helper()
	if h, got := p.next(); h.Opcode != opcode || got != want {
		p.t.Fatalf("got opcode %d with %.40q, want %d with %.40q", h.Opcode, got, opcode, want)
	}
}

func (p *peer) expectClose(want int) {
	p.t.Helper()
	h, payload := p.next()
	if code, _, _ := ws.ParseClose([]byte(payload)); h.Opcode != ws.Close || code != want {
		p.t.Fatalf("got opcode %d with %.40q, want a close frame with %d", h.Opcode, payload, want)
	}
}

// finishClose is the peer's half of a closing handshake that the server begins.
func (p *peer) finishClose(want int) {
	p.t.Helper()
	p.expectClose(want)
	p.Send(closeFrame(want, ""))
	p.ExpectClosed()
}
