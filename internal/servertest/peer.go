package servertest

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// InitialWindow is the size of an HTTP/2 window until it is changed.
const InitialWindow = 1<<16 - 1

const frameSize = 1 << 14

// Peer is an HTTP/2 client that a test drives frame by frame. It has no
// goroutine, and reads only while one of its methods waits. It fails the test if
// the server overruns a window, a frame size or a table size, or sends a stream's
// frames out of order. Failed writes are ignored: reading shows why they failed.
type Peer struct {
	Conn    *Conn
	Framer  *http2.Framer
	Encoder *hpack.Encoder

	// A test may set these at any time.
	KeepsCredit  bool // no WINDOW_UPDATE is sent but by Grant
	IgnoresPings bool

	// These record what the server has sent.
	Settings map[http2.SettingID]uint32
	Frames   []http2.FrameHeader
	GoAways  []GoAway
	Pings    [][8]byte
	Window   int // what the connection may still send
	Closed   bool

	streams       map[uint32]*Stream
	nextID        uint32
	block         bytes.Buffer
	decoder       *hpack.Decoder
	batch         *bytes.Buffer
	unacked       [][]http2.Setting
	pinged, acked int
	granted       int // what the server may still send
	streamGrant   int // and on a new stream
}

// GoAway is the content of a GOAWAY frame.
type GoAway struct {
	Last uint32
	Code http2.ErrCode
}

// H2TLS returns ClientTLS, offering only HTTP/2.
func H2TLS() *tls.Config {
	config := ClientTLS()
	config.NextProtos = []string{"h2"}
	return config
}

// Peer connects to the server with HTTP/2, and returns once each side has
// acknowledged the other's settings.
func (s *Server) Peer(settings ...http2.Setting) *Peer {
	s.t.Helper()
	c := s.Dial()
	c.Send(http2.ClientPreface)
	return NewPeer(c).Greet(settings...)
}

// NewPeer returns a peer on c that has sent nothing, not even the preface.
func NewPeer(c *Conn) *Peer {
	p := &Peer{
		Conn: c, Window: InitialWindow, granted: InitialWindow, streamGrant: InitialWindow, nextID: 1,
		Settings: map[http2.SettingID]uint32{}, streams: map[uint32]*Stream{},
		decoder: hpack.NewDecoder(4096, nil),
	}
	p.Encoder = hpack.NewEncoder(&p.block)
	p.Framer = http2.NewFramer(peerWriter{p}, c)
	p.Framer.AllowIllegalWrites = true
	p.Framer.ReadMetaHeaders, p.Framer.MaxHeaderListSize = p.decoder, 64<<20
	p.Framer.SetMaxReadFrameSize(frameSize)
	return p
}

type peerWriter struct{ p *Peer }

func (w peerWriter) Write(b []byte) (int, error) {
	if w.p.batch != nil {
		return w.p.batch.Write(b)
	}
	n, err := w.p.Conn.Write(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.p.Conn.t.Fatalf("the server has stopped reading: %v", err)
	}
	return n, err
}

// Capture returns the bytes of the frames that f writes, and does not send them.
func (p *Peer) Capture(f func()) []byte {
	p.batch = new(bytes.Buffer)
	defer func() { p.batch = nil }()
	f()
	return p.batch.Bytes()
}

// Batch sends the frames that f writes in one call. f must not wait.
func (p *Peer) Batch(f func()) { _, _ = peerWriter{p}.Write(p.Capture(f)) }

// Greet completes the opening of the connection, after the preface.
func (p *Peer) Greet(settings ...http2.Setting) *Peer {
	p.Conn.t.Helper()
	p.Set(settings...)
	p.Sync()
	return p
}

// Set sends settings and waits for their acknowledgement.
func (p *Peer) Set(settings ...http2.Setting) {
	p.Conn.t.Helper()
	p.unacked = append(p.unacked, settings)
	_ = p.Framer.WriteSettings(settings...)
	p.Until("settings to be acknowledged", func() bool { return len(p.unacked) == 0 })
}

// Sync waits for the answer to a PING, by when the server has read all before it.
func (p *Peer) Sync() {
	p.Conn.t.Helper()
	p.Ping()
	p.Until("the answer to a PING", func() bool { return p.acked >= p.pinged })
}

// Ping sends a PING and does not wait.
func (p *Peer) Ping() {
	p.pinged++
	_ = p.Framer.WritePing(false, [8]byte{})
}

// Grant lets the server send n more bytes on the connection.
func (p *Peer) Grant(n int) {
	p.granted += n
	_ = p.Framer.WriteWindowUpdate(0, uint32(n))
}

// Encode returns a header block for fields of the form "name: value".
func (p *Peer) Encode(fields ...string) []byte {
	p.block.Reset()
	for _, f := range fields {
		name, value, _ := strings.Cut(f, ": ")
		_ = p.Encoder.WriteField(hpack.HeaderField{Name: name, Value: value}) // a Buffer cannot fail
	}
	return bytes.Clone(p.block.Bytes())
}

// Until reads frames until cond holds. The connection must stay open that long.
func (p *Peer) Until(what string, cond func() bool) {
	p.Conn.t.Helper()
	for !cond() {
		if p.Closed {
			p.Conn.t.Fatalf("the connection closed before %s; GOAWAY frames: %v", what, p.GoAways)
		}
		p.read(what)
	}
}

// ExpectClosed reads until the connection ends, which these GOAWAY frames, and no
// others, must have announced.
func (p *Peer) ExpectClosed(want ...GoAway) {
	p.Conn.t.Helper()
	p.AwaitClose()
	if !slices.Equal(p.GoAways, want) {
		p.Conn.t.Fatalf("got GOAWAY frames %v, want %v", p.GoAways, want)
	}
}

// ExpectFailure reads until the connection ends, with this code in its last GOAWAY.
func (p *Peer) ExpectFailure(code http2.ErrCode) {
	p.Conn.t.Helper()
	p.AwaitClose()
	if n := len(p.GoAways); n == 0 || p.GoAways[n-1].Code != code {
		p.Conn.t.Fatalf("got GOAWAY frames %v, want %v", p.GoAways, code)
	}
}

// AwaitClose reads until the connection ends, and closes this side too.
func (p *Peer) AwaitClose() {
	p.Conn.t.Helper()
	p.Until("the connection to close", func() bool { return p.Closed })
	p.Conn.Hangup()
}

// Count returns how many frames of a type have arrived.
func (p *Peer) Count(kind http2.FrameType) (n int) {
	for _, f := range p.Frames {
		if f.Type == kind {
			n++
		}
	}
	return n
}

func (p *Peer) read(what string) {
	t := p.Conn.t
	t.Helper()
	frame, err := p.Framer.ReadFrame()
	if _, broken := errors.AsType[*net.OpError](err); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("gave up waiting for %s", what)
	} else if broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		p.Closed = true
		return
	} else if err != nil {
		t.Fatalf("waiting for %s: %v (%v)", what, err, p.Framer.ErrorDetail())
	}
	head := frame.Header()
	p.Frames = append(p.Frames, head)
	if head.StreamID == 0 {
		p.onConnectionFrame(frame)
	} else if s := p.streams[head.StreamID]; s == nil {
		t.Fatalf("%v on a stream that was never opened", head)
	} else if !s.onFrame(frame) {
		t.Fatalf("%v is out of order or beyond a window, after\n%v", head, s)
	}
}

func (p *Peer) onConnectionFrame(frame http2.Frame) {
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if !f.IsAck() {
			_ = f.ForeachSetting(func(s http2.Setting) error { p.Settings[s.ID] = s.Val; return nil })
			_ = p.Framer.WriteSettingsAck()
		} else if len(p.unacked) > 0 {
			p.enforce(p.unacked[0])
			p.unacked = p.unacked[1:]
		}
	case *http2.PingFrame:
		if f.IsAck() {
			p.acked++
		} else if p.Pings = append(p.Pings, f.Data); !p.IgnoresPings {
			_ = p.Framer.WritePing(true, f.Data)
		}
	case *http2.WindowUpdateFrame:
		p.Window += int(f.Increment)
	case *http2.GoAwayFrame:
		p.GoAways = append(p.GoAways, GoAway{f.LastStreamID, f.ErrCode})
	}
}

// enforce holds the server to settings that it has acknowledged.
func (p *Peer) enforce(settings []http2.Setting) {
	for _, s := range settings {
		switch s.ID {
		case http2.SettingInitialWindowSize:
			p.streamGrant = int(s.Val)
		case http2.SettingHeaderTableSize:
			p.decoder.SetAllowedMaxDynamicTableSize(s.Val)
			p.decoder.SetMaxDynamicTableSize(min(s.Val, 4096))
		}
	}
}
