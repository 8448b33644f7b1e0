package h2

import (
	"errors"

	"github.com/ramjet/ramjet/internal/hpack"
	"github.com/ramjet/ramjet/internal/message"
)

// A header block may come in this many frames beyond those that its size needs.
const spareContinuations = 256

// headerBlock is a block that is being received.
type headerBlock struct {
	stream        uint32 // 0 if none is
	end           bool
	selfDependent bool
	frames        int
	fragments     []byte
}

func (c *Conn[T]) onHeaders(f *frame, e *Event[T]) *Error {
	if f.stream == 0 {
		return errStreamID
	}
	if err := f.unpad(); err != nil {
		return err
	}
	b := headerBlock{stream: f.stream, end: f.flags&flagEndStream != 0}
	if f.flags&flagPriority != 0 {
		if len(f.payload) < 5 {
			return errFrameSize
		}
		b.selfDependent, f.payload = uint31(f.payload) == f.stream, f.payload[5:]
	}
	if f.flags&flagEndHeaders != 0 {
		return c.onBlock(&b, f.payload, e)
	}
	b.fragments = append(b.fragments, f.payload...)
	c.block = b
	return nil
}

func (c *Conn[T]) onContinuation(f *frame, e *Event[T]) *Error {
	b := &c.block
	if f.stream != b.stream {
		return errContinuation
	}
	// A list somewhat over the limit is still decoded, so that it can be refused
	// by itself, with a proper answer.
	limit := 2*int64(c.cfg.MaxHeaderList) + MinFrameSize
	if b.frames++; int64(len(b.fragments)+len(f.payload)) > limit || int64(b.frames) > limit/MinFrameSize+spareContinuations {
		return errBlockSize
	}
	b.fragments = append(b.fragments, f.payload...)
	if f.flags&flagEndHeaders == 0 {
		return nil
	}
	whole := *b
	*b = headerBlock{}
	return c.onBlock(&whole, whole.fragments, e)
}

func (c *Conn[T]) onBlock(b *headerBlock, encoded []byte, e *Event[T]) *Error {
	// Even a block that is ignored changes the table.
	if err := c.decoder.Decode(&c.Head, encoded, c.cfg.MaxHeaderList); errors.Is(err, hpack.ErrTooLarge) {
		e.TooLarge = true
		c.spend()
	} else if errors.Is(err, hpack.ErrFarTooLarge) {
		return errBlockSize
	} else if err != nil {
		return errCompression
	}
	id := b.stream
	var s *Stream[T]
	switch {
	case !c.idle(id):
		if s = c.streams.find(id); s == nil {
			return c.onBlockWithoutStream(id)
		}
	case c.cfg.Client || !c.peerOpens(id):
		return errStreamID
	default:
		if id > c.lastPeerID+2 {
			c.skipped = [2]uint32{c.lastPeerID, id}
		}
		if c.lastPeerID = id; id > c.acceptsUpTo {
			c.spend()
			return nil
		}
	}
	switch {
	case b.selfDependent:
		return c.streamError(s, id, errSelfDependency, e)
	case s != nil && s.recvEnded:
		return c.streamError(s, id, errClosedStream, e)
	case s != nil && s.hasHead:
		return c.onTrailers(s, b.end, e)
	}
	e.Kind, e.ID, e.Stream, e.End = Headers, id, s, b.end
	return nil
}

func (c *Conn[T]) onBlockWithoutStream(id uint32) *Error {
	switch {
	case id > c.acceptsUpTo || c.ignored.has(id):
		c.spend()
		return nil
	case c.skipped[0] < id && id < c.skipped[1]:
		return errStreamID // RFC 9113, 5.1.1: ids only rise
	}
	return errClosedStream
}

func (c *Conn[T]) onTrailers(s *Stream[T], end bool, e *Event[T]) *Error {
	valid := end && !e.TooLarge
	for _, tag := range c.decoder.Tags {
		valid = valid && tag >= firstRegular
	}
	switch {
	case !valid:
		return c.streamError(s, s.ID, errTrailer, e)
	case !s.receive(0, true):
		return c.streamError(s, s.ID, errLength, e)
	}
	c.endReceiving(s)
	e.Kind, e.Stream, e.End = Trailers, s, true
	return nil
}

// WriteResponse queues a response's head, interim or final, on an open stream. date
// is used unless it is empty or r has its own.
func (c *Conn[T]) WriteResponse(s *Stream[T], r *message.Response, date string, end bool) {
	start := c.beginBlock()
	c.out = c.encoder.Status(c.out, r.Status)
	c.appendLines(&r.Header, message.ContentLength)
	if r.Type != "" {
		c.out = c.encoder.Field(c.out, "Content-Type", r.Type)
	}
	if date != "" && r.Header.Has&message.Date == 0 {
		c.out = c.encoder.Field(c.out, "Date", date)
	}
	if r.Length >= 0 && message.BodyAllowed(r.Status) {
		c.out = c.encoder.ContentLength(c.out, r.Length)
	}
	c.endBlock(s, start, end)
}

// WriteTrailers ends an open stream that is not Sending.
func (c *Conn[T]) WriteTrailers(s *Stream[T], h *message.Header) {
	start := c.beginBlock()
	c.appendLines(h, message.ContentLength|message.Trailer)
	c.endBlock(s, start, true)
}

func (c *Conn[T]) appendLines(h *message.Header, omit message.Kind) {
	for i := range h.Lines {
		switch line := &h.Lines[i]; {
		case line.Kind&omit != 0 || isConnectionSpecific(line.Name):
		case !message.EqualFold(line.Name, "te"):
			c.out = c.encoder.Field(c.out, line.Name, line.Value)
		case message.HasToken(line.Value, "trailers"):
			c.out = c.encoder.Field(c.out, "te", "trailers") // RFC 9113, 8.2.2 allows no more
		}
	}
}

// beginBlock leaves room for a frame header, and returns where.
func (c *Conn[T]) beginBlock() int {
	start := len(c.out)
	c.out = c.encoder.Begin(append(c.out, make([]byte, FrameHeaderSize)...))
	return start
}

func (c *Conn[T]) endBlock(s *Stream[T], start int, end bool) {
	var flags uint8
	if end {
		flags = flagEndStream
	}
	if size := len(c.out) - start - FrameHeaderSize; size <= MinFrameSize {
		appendFrameHeader(c.out[:start], size, frameHeaders, flags|flagEndHeaders, s.ID)
	} else {
		block := append([]byte(nil), c.out[start+FrameHeaderSize:]...)
		c.out = c.out[:start]
		for kind := frameHeaders; len(block) > 0; kind, flags = frameContinuation, 0 {
			n := min(len(block), MinFrameSize)
			if n == len(block) {
				flags |= flagEndHeaders
			}
			c.out = append(appendFrameHeader(c.out, n, kind, flags, s.ID), block[:n]...)
			block = block[n:]
		}
	}
	c.earn()
	if end {
		c.endSending(s)
	}
}
