package client_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// An h2Script is a client, and a server whose every frame the test writes.
type h2Script struct {
	*poolClient
	ln     *net.TCPListener
	secure bool
	url    string
}

func h2NewScript(t testing.TB, secure bool, cfg client.Config) *h2Script {
	s := &h2Script{ln: servertest.Listen(t).(*net.TCPListener), secure: secure}
	s.poolClient = poolNew(t, servertest.Mode{H2: true, TLS: secure}, cfg)
	if s.url = "http://" + s.ln.Addr().String(); secure {
		s.url = "https://" + s.ln.Addr().String()
	}
	return s
}

// h2Run runs f in cleartext and over TLS.
func h2Run(t *testing.T, name string, cfg client.Config, f func(*testing.T, *h2Script)) {
	t.Run(name, func(t *testing.T) {
		servertest.Run(t, servertest.H2(servertest.ModesOf("script")), func(t *testing.T, m servertest.Mode) {
			f(t, h2NewScript(t, m.TLS, cfg))
		})
	})
}

// An h2Peer is the server's end of a connection.
type h2Peer struct {
	*http2.Framer
	t       testing.TB
	conn    net.Conn
	encoder *hpack.Encoder
	block   bytes.Buffer
}

func (s *h2Script) acceptSilently() net.Conn {
	s.t.Helper()
	poolMust(s.t, s.ln.SetDeadline(time.Now().Add(servertest.Patience)))
	conn, err := s.ln.Accept()
	poolMust(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	poolMust(s.t, conn.SetDeadline(time.Now().Add(servertest.Patience)))
	if !s.secure {
		return conn
	}
	config := servertest.ServerTLS()
	config.NextProtos = []string{"h2"}
	return tls.Server(conn, config)
}

func (s *h2Script) accept(settings ...http2.Setting) *h2Peer {
	s.t.Helper()
	conn := s.acceptSilently()
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(conn, preface); string(preface) != http2.ClientPreface {
		s.t.Fatalf("the preface is %q: %v", preface, err)
	}
	p := &h2Peer{Framer: http2.NewFramer(conn, conn), t: s.t, conn: conn}
	p.encoder, p.ReadMetaHeaders = hpack.NewEncoder(&p.block), hpack.NewDecoder(4096, nil)
	p.AllowIllegalWrites = true
	p.SetMaxReadFrameSize(16 << 10)
	p.must(p.WriteSettings(settings...))
	return p
}

// warm returns a connection that has carried a request.
func (s *h2Script) warm(settings ...http2.Setting) *h2Peer {
	s.t.Helper()
	call := s.get(s.url)
	p := s.accept(settings...)
	p.answer(call)
	return p
}

func (p *h2Peer) must(err error) {
	p.t.Helper()
	poolMust(p.t, err)
}

// h2Await skips to the next frame of type F.
func h2Await[F http2.Frame](p *h2Peer) F {
	p.t.Helper()
	for {
		frame, err := p.ReadFrame()
		if err != nil {
			p.t.Fatalf("waiting for a %T: %v", *new(F), err)
		}
		if settings, ok := frame.(*http2.SettingsFrame); ok && !settings.IsAck() {
			_ = p.WriteSettingsAck() // if the client has gone, its last frames still count
		}
		if found, ok := frame.(F); ok {
			return found
		}
	}
}

// request returns the id of the next stream.
func (p *h2Peer) request() uint32 {
	p.t.Helper()
	return h2Await[*http2.MetaHeadersFrame](p).StreamID
}

// content reads a stream to its end, or until it has n bytes if n is not negative,
// and gives the window back.
func (p *h2Peer) content(id uint32, n int) string {
	p.t.Helper()
	var all []byte
	for n < 0 || len(all) < n {
		f := h2Await[*http2.DataFrame](p)
		if f.Length > 0 {
			p.must(p.WriteWindowUpdate(0, f.Length))
			p.must(p.WriteWindowUpdate(f.StreamID, f.Length))
		}
		if f.StreamID == id {
			if all = append(all, f.Data()...); f.StreamEnded() {
				break
			}
		}
	}
	return string(all)
}

func (p *h2Peer) wantContent(id uint32, want string) {
	p.t.Helper()
	if got := p.content(id, -1); got != want {
		p.t.Fatalf("the request has %d bytes %.20q, want %d bytes %.20q", len(got), got, len(want), want)
	}
}

// sync returns when the client has handled all that was written, with how much
// content it sent meanwhile.
func (p *h2Peer) sync() (sent int) {
	p.t.Helper()
	p.must(p.WritePing(false, [8]byte{}))
	for {
		switch f := h2Await[http2.Frame](p).(type) {
		case *http2.DataFrame:
			sent += len(f.Data())
		case *http2.PingFrame:
			return sent
		}
	}
}

func (p *h2Peer) encode(fields ...string) []byte {
	p.block.Reset()
	for i := 0; i < len(fields); i += 2 {
		p.must(p.encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]}))
	}
	return p.block.Bytes()
}

func (p *h2Peer) headers(id uint32, end bool, fields ...string) {
	p.t.Helper()
	p.must(p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: p.encode(fields...), EndStream: end, EndHeaders: true}))
}

func (p *h2Peer) data(id uint32, end bool, content string) {
	p.t.Helper()
	p.must(p.WriteData(id, end, []byte(content)))
}

// ok answers a stream, and requires call to get that answer.
func (p *h2Peer) ok(id uint32, call *poolCall) {
	p.t.Helper()
	p.headers(id, false, ":status", "200")
	p.data(id, true, "ok")
	call.want(200, "ok")
}

func (p *h2Peer) answer(call *poolCall) {
	p.t.Helper()
	p.ok(p.request(), call)
}

func (p *h2Peer) wantReset(id uint32, code http2.ErrCode) {
	p.t.Helper()
	if f := h2Await[*http2.RSTStreamFrame](p); f.StreamID != id || f.ErrCode != code {
		p.t.Fatalf("stream %d was reset with %v, want %d with %v", f.StreamID, f.ErrCode, id, code)
	}
}
