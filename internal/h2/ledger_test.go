package h2

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// A ledger reads both directions of a connection with x/net, and keeps its own
// account of the windows from the frames alone.
type ledger struct {
	t         *testing.T
	in, out   bytes.Buffer
	inFrames  *http2.Framer
	outFrames *http2.Framer
	table     *hpack.Decoder // nil once x/net has refused a block
	block     []byte

	mayReceive int
	peerWindow int
	maySend    map[uint32]int // beyond the initial window; 0 is the connection
	ended      map[uint32]bool
}

func newLedger(t *testing.T) *ledger {
	l := &ledger{
		t: t, mayReceive: InitialWindow, peerWindow: InitialWindow, maySend: map[uint32]int{}, ended: map[uint32]bool{},
		table: hpack.NewDecoder(4096, nil),
	}
	l.inFrames, l.outFrames = http2.NewFramer(nil, &l.in), http2.NewFramer(nil, &l.out)
	l.outFrames.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	l.outFrames.SetMaxReadFrameSize(MinFrameSize)
	return l
}

// received checks a frame that c has taken, and the event that came of it.
func (l *ledger) received(c *Conn[*half], wire []byte, e *Event[*half]) {
	l.in.Write(wire)
	frame, err := l.inFrames.ReadFrame()
	if err != nil {
		// RFC 9113, 6.3 makes a PRIORITY of the wrong size the stream's fault, and
		// x/net the connection's.
		streamFault := errors.As(err, new(http2.StreamError)) || frameType(wire[3]) == framePriority
		if !streamFault || e.Kind != None && e.Kind != Reset {
			l.t.Fatalf("x/net refuses %x: %v", wire, err)
		}
		return
	}
	id, ends := frame.Header().StreamID, frame.Header().Flags.Has(flagEndStream)
	if l.in.Len() > 0 || e.Stream != nil && e.Stream.ID != id || e.Kind == Headers && e.ID != id ||
		(e.Kind == Headers || e.Kind == Data || e.Kind == Trailers) && frameType(wire[3]) != frameContinuation && e.End != ends {
		l.t.Fatalf("we read %+v; x/net %v", e, frame)
	}
	switch f := frame.(type) {
	case *http2.DataFrame:
		if l.mayReceive -= int(f.Length); l.mayReceive < 0 || e.Kind == Data && !bytes.Equal(e.Data, f.Data()) {
			l.t.Fatalf("we read %q, leaving a window of %d; x/net %q", e.Data, l.mayReceive, f.Data())
		}
	case *http2.WindowUpdateFrame:
		l.maySend[id] += int(f.Increment)
	case *http2.RSTStreamFrame:
		l.ended[id] = true
	case *http2.SettingsFrame:
		for i := range f.NumSettings() {
			if s := f.Setting(i); s.ID == http2.SettingInitialWindowSize {
				l.peerWindow = int(s.Val)
			}
		}
	case interface {
		HeaderBlockFragment() []byte
		HeadersEnded() bool
	}:
		if l.block = append(l.block, f.HeaderBlockFragment()...); f.HeadersEnded() {
			l.compareBlock(c, e)
		}
	}
}

func (l *ledger) compareBlock(c *Conn[*half], e *Event[*half]) {
	block := l.block
	if l.block = nil; l.table == nil {
		return
	}
	want, err := l.table.DecodeFull(block)
	if err != nil && block[0]&0xe0 == 0x20 {
		l.table = nil // x/net allows only one size update
		return
	}
	same := len(c.Head.Fields) == len(want) || e.TooLarge || e.Kind == None
	for i, f := range c.Head.Fields {
		same = same && i < len(want) && c.Head.View(f.Name) == want[i].Name && c.Head.View(f.Value) == want[i].Value
	}
	if err != nil || !same {
		l.t.Fatalf("we read %q; x/net %v, %v", c.Head.Buf, want, err)
	}
}

// sent checks output: it is well formed, within the windows, and on live streams.
func (l *ledger) sent(wire []byte) {
	l.out.Write(bytes.TrimPrefix(wire, []byte(Preface)))
	for {
		frame, err := l.outFrames.ReadFrame()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			l.t.Fatalf("x/net refuses our output: %v", err)
		}
		h := frame.Header()
		if slices.Contains([]http2.FrameType{http2.FrameData, http2.FrameHeaders}, h.Type) {
			if l.ended[h.StreamID] {
				l.t.Fatalf("we sent %v after the stream's end", h)
			}
			l.ended[h.StreamID] = h.Flags.Has(flagEndStream)
		}
		switch f := frame.(type) {
		case *http2.DataFrame:
			l.maySend[0] -= int(h.Length)
			l.maySend[h.StreamID] -= int(h.Length)
			if h.Length > 0 && (InitialWindow+l.maySend[0] < 0 || l.peerWindow+l.maySend[h.StreamID] < 0) {
				l.t.Fatalf("we sent %v past a window", h)
			}
		case *http2.WindowUpdateFrame:
			if h.StreamID == 0 {
				l.mayReceive += int(f.Increment)
			}
		case *http2.RSTStreamFrame:
			l.ended[h.StreamID] = true
		}
	}
}

// balance compares c's accounts with the ledger's. unread is the content that has
// been given to the caller and not consumed.
func (l *ledger) balance(c *Conn[*half], unread int) {
	if int(c.recv.available) != l.mayReceive || l.mayReceive+int(c.recv.consumed)+unread != c.cfg.ConnWindow ||
		int(c.sendWindow) != InitialWindow+l.maySend[0] {
		l.t.Fatalf("receiving %+v with %d unread, sending %d; the frames say %d and %d",
			c.recv, unread, c.sendWindow, l.mayReceive, InitialWindow+l.maySend[0])
	}
	for s := range c.Streams() {
		if int(s.sendWindow) != l.peerWindow+l.maySend[s.ID] || s.Sending() && s.sendWindow > 0 && c.sendWindow > 0 ||
			s.Receiving() && s.recv.available+s.recv.consumed+int32(s.Owner.unread) != c.streamWindow {
			l.t.Fatalf("stream %d has stalled or lost credit: receiving %+v, sending %d", s.ID, s.recv, s.sendWindow)
		}
	}
}
