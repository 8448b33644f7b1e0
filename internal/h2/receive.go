package h2

import (
	"encoding/binary"
	"strings"
)

// An EventKind says what has happened.
type EventKind uint8

// The events. Each names the fields of Event that it sets.
const (
	None     EventKind = iota
	Headers            // ID, End, TooLarge, Conn.Head; Stream is nil for a new one, to Accept or Refuse
	Data               // Stream, Data, End; the caller owes Consume for Data
	Trailers           // Stream, Conn.Head; the peer has ended the stream
	Reset              // Stream, Err; it is no longer open
	PingAck            // Data
	GoAway             // ID: the last stream that the peer may act on; Err
)

// An Event is something that the caller has to act on.
type Event[T any] struct {
	Kind     EventKind
	End      bool // the peer has ended the stream
	TooLarge bool // the fields exceed MaxHeaderList, and are incomplete
	ID       uint32
	Stream   *Stream[T]
	Data     []byte // part of the input
	Err      *Error
}

// Next handles the frame at the start of in, and sets e. It returns the size of the
// frame, or 0 if that is not all there. An error is fatal to the connection: the
// caller should pass it to GoAway and stop.
//
// Frames may open windows, so call Resume after a run of them.
func (c *Conn[T]) Next(in []byte, e *Event[T]) (int, *Error) {
	*e = Event[T]{}
	// These are found out only now, so that the last frame's event was not lost.
	if c.allowance < 0 {
		return 0, errFlood
	} else if c.replies > maxReplies {
		return 0, errUnreadOutput
	}
	if c.awaitsPreface {
		if n := min(len(in), len(Preface)); !strings.HasPrefix(Preface, string(in[:n])) {
			return 0, errPreface
		} else if n < len(Preface) {
			return 0, nil
		}
		c.awaitsPreface = false
		return len(Preface), nil
	}
	if len(in) < FrameHeaderSize {
		return 0, nil
	}
	size := int(binary.BigEndian.Uint32(in) >> 8)
	f := frame{kind: frameType(in[3]), flags: in[4], stream: uint31(in[5:])}
	switch {
	case c.awaitsSettings && (f.kind != frameSettings || f.flags&flagAck != 0):
		return 0, errPreface
	case size > c.cfg.MaxFrame:
		return 0, errFrameSize
	case len(in) < FrameHeaderSize+size:
		return 0, nil
	}
	f.payload = in[FrameHeaderSize : FrameHeaderSize+size]
	if err := c.handle(&f, e); err != nil {
		return 0, err
	}
	return FrameHeaderSize + size, nil
}

// MidBlock reports whether the preface or a header block is incomplete.
func (c *Conn[T]) MidBlock() bool { return c.awaitsSettings || c.block.stream != 0 }

// StartsBlock reports whether the incomplete frame in rest is a HEADERS frame.
func StartsBlock(rest []byte) bool { return len(rest) > 3 && frameType(rest[3]) == frameHeaders }

func (c *Conn[T]) handle(f *frame, e *Event[T]) *Error {
	if (f.kind == frameContinuation) != (c.block.stream != 0) {
		return errContinuation // RFC 9113, 6.10
	}
	switch f.kind {
	case frameHeaders:
		return c.onHeaders(f, e)
	case frameContinuation:
		return c.onContinuation(f, e)
	case frameData:
		return c.onData(f, e)
	case frameWindowUpdate:
		return c.onWindowUpdate(f, e)
	}
	c.spend()
	switch f.kind {
	case framePriority:
		return c.onPriority(f, e)
	case frameReset:
		return c.onReset(f, e)
	case framePushPromise:
		return errPush // a client cannot push, and ours forbids it
	case frameSettings, framePing, frameGoAway, framePriorityUpdate:
		return c.onConnectionFrame(f, e)
	}
	return nil // RFC 9113, 5.5: unknown types are ignored
}

// streamError resets a stream for a fault that leaves the connection sound (RFC
// 9113, 5.4.2). s is nil if the stream is not open.
func (c *Conn[T]) streamError(s *Stream[T], id uint32, err *Error, e *Event[T]) *Error {
	c.spend()
	c.replies++
	switch {
	case s != nil:
		c.Reset(s, err.Code)
		e.Kind, e.Stream, e.Err = Reset, s, err
	case c.idle(id):
		return err // an idle stream cannot be reset
	case id <= c.acceptsUpTo && !c.ignored.has(id):
		c.writeReset(id, err.Code)
	}
	return nil
}

// lookUp finds the stream of a frame that cannot open one. It is nil if closed.
func (c *Conn[T]) lookUp(id uint32) (*Stream[T], *Error) {
	switch {
	case id == 0:
		return nil, errStreamID
	case c.idle(id):
		return nil, errIdleStream
	}
	return c.streams.find(id), nil
}

func (c *Conn[T]) onData(f *frame, e *Event[T]) *Error {
	size := len(f.payload)
	s, err := c.lookUp(f.stream)
	if err == nil {
		err = f.unpad()
	}
	if err != nil {
		return err
	}
	if !c.recv.take(size) {
		return errWindowExceeded
	}
	content, end := f.payload, f.flags&flagEndStream != 0
	switch {
	case s == nil || s.recvEnded:
		err = errClosedStream
	case !s.hasHead:
		err = errDataFirst
	case !s.recv.take(size):
		err = errWindowExceeded
	case !s.receive(len(content), end):
		err = errLength
	}
	if err != nil {
		c.Consume(nil, size)
		if s == nil && len(content) > 0 && (f.stream > c.acceptsUpTo || c.ignored.has(f.stream)) {
			return nil // it was under way, and the window bounds it
		}
		return c.streamError(s, f.stream, err, e)
	}
	if len(content) > 0 {
		c.earn()
	} else if !end {
		c.spend()
	}
	if end {
		c.endReceiving(s)
	}
	c.Consume(s, size-len(content)) // the padding
	e.Kind, e.Stream, e.Data, e.End = Data, s, content, end
	return nil
}

// receive checks content against the declared length (RFC 9113, 8.1.1).
func (s *Stream[T]) receive(n int, end bool) bool {
	if s.expected < 0 {
		return true
	}
	s.expected -= int64(n)
	return s.expected == 0 || s.expected > 0 && !end
}

// onPriority only checks the frame: RFC 9113, 5.3.2 has dropped its meaning.
func (c *Conn[T]) onPriority(f *frame, e *Event[T]) *Error {
	switch {
	case f.stream == 0:
		return errStreamID
	case len(f.payload) != 5:
		return c.streamError(c.streams.find(f.stream), f.stream, errFrameSize, e)
	case uint31(f.payload) == f.stream:
		return c.streamError(c.streams.find(f.stream), f.stream, errSelfDependency, e)
	}
	return nil
}

func (c *Conn[T]) onReset(f *frame, e *Event[T]) *Error {
	if len(f.payload) != 4 {
		return errFrameSize
	}
	s, err := c.lookUp(f.stream)
	if s != nil {
		c.Drop(s)
		e.Kind, e.Stream = Reset, s
		e.Err = &Error{Code: Code(binary.BigEndian.Uint32(f.payload)), Remote: true}
	}
	return err
}

func (c *Conn[T]) onConnectionFrame(f *frame, e *Event[T]) *Error {
	size := len(f.payload)
	switch {
	case f.stream != 0:
		return errStreamID
	case f.kind == frameSettings:
		return c.onSettings(f)
	case f.kind == framePing && size != 8, f.kind == frameGoAway && size < 8, size < 4:
		return errFrameSize
	case f.kind == frameGoAway:
		e.Kind, e.ID = GoAway, uint31(f.payload)
		e.Err = &Error{Code: Code(binary.BigEndian.Uint32(f.payload[4:])), Remote: true}
	case f.kind == framePriorityUpdate:
		return c.onPriorityUpdate(uint31(f.payload), parseUrgency(string(f.payload[4:])))
	case f.flags&flagAck != 0:
		e.Kind, e.Data = PingAck, f.payload
	default:
		c.replies++
		c.out = append(appendFrameHeader(c.out, size, framePing, flagAck, 0), f.payload...)
	}
	return nil
}

// onPriorityUpdate follows RFC 9218, 7.1.
func (c *Conn[T]) onPriorityUpdate(id uint32, urgency uint8) *Error {
	if c.cfg.Client || id%2 == 0 {
		return errStreamID
	}
	if s := c.streams.find(id); s != nil {
		c.waiting.remove(s)
		s.Urgency = urgency
		c.wait(s)
	} else if c.idle(id) {
		c.early.id, c.early.urgency = id, urgency
	}
	return nil
}

// maxSettings bounds the entries of a SETTINGS frame.
const maxSettings = 64

func (c *Conn[T]) onSettings(f *frame) *Error {
	switch size := len(f.payload); {
	case size%6 != 0 || f.flags&flagAck != 0 && size != 0:
		return errFrameSize
	case size > 6*maxSettings:
		return errFlood
	case f.flags&flagAck != 0:
		c.applyOwnSettings()
		return nil
	}
	for p := f.payload; len(p) > 0; p = p[6:] {
		if err := c.applySetting(binary.BigEndian.Uint16(p), binary.BigEndian.Uint32(p[2:])); err != nil {
			return err
		}
	}
	c.awaitsSettings = false
	c.replies++
	c.out = appendFrameHeader(c.out, 0, frameSettings, flagAck, 0)
	return nil
}

// applySetting follows RFC 9113, 6.5.2.
func (c *Conn[T]) applySetting(id uint16, value uint32) *Error {
	switch id {
	case settingTableSize:
		c.encoder.SetTableSize(int(min(value, uint32(c.cfg.EncoderTableSize))))
	case settingEnablePush:
		if value > 1 || value == 1 && c.cfg.Client {
			return errSetting
		}
	case settingMaxStreams:
		c.PeerMaxStreams = value
	case settingMaxHeaderList:
		c.peerMaxList = value
	case settingWindow:
		return c.setPeerWindow(value)
	case settingMaxFrame:
		if value < MinFrameSize || value > MaxFrameSize {
			return errSetting
		}
	case settingNoPriorities:
		if value > 1 {
			return errSetting
		}
	}
	return nil
}

// applyOwnSettings starts to enforce those that are stricter than the defaults.
func (c *Conn[T]) applyOwnSettings() {
	c.decoder.SetLimit(c.cfg.DecoderTableSize)
	if change := int32(c.cfg.StreamWindow) - c.streamWindow; change != 0 {
		c.streamWindow += change
		for s := range c.Streams() {
			s.recv.available += change
			c.Consume(s, 0)
		}
	}
}
