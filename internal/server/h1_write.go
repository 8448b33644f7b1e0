package server

import (
	"io"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

const (
	// outputSize is the size that an output buffer starts with.
	outputSize = 4 << 10

	// maxOutput is the most content that waits for a write.
	maxOutput = 32 << 10

	// maxKeptOutput bounds a buffer that a large head has grown.
	maxKeptOutput = 2 * maxOutput
)

// h1Output is the state of writing responses.
type h1Output struct {
	// Guarded by conn.writeMu while shared.
	out      []byte
	mark     int   // where in out the current response starts; -1 if some has left
	started  bool  // its head has been written, and mark is valid
	writeErr error // sticky

	// shared says that another goroutine may write during this request: Standby,
	// or a reader of the body that sends 100 (Continue).
	shared bool

	// These belong to the goroutine that is writing the response.
	queued  bool // out may not be empty
	framing h1.Framing
	last    bool // the connection closes after this response
}

func (s *h1Stream) lock() {
	if s.shared {
		s.writeMu.Lock()
	}
}

func (s *h1Stream) unlock() {
	if s.shared {
		s.writeMu.Unlock()
	}
}

// beginResponse runs before a handler. Earlier responses may wait to share a
// write with this one, but not for a handler that blocks.
func (s *h1Stream) beginResponse() {
	s.last = false
	if !s.queued { // otherwise it is shared already, and Standby may be looking
		s.shared = !s.in.Empty() || s.exchange.Request.Continue
	}
	if d := s.svc.HTTP.WriteTimeout; d > 0 {
		s.deadlineSet.Store(true)
		_ = s.io.SetWriteDeadline(time.Now().Add(d)) // on a closed connection, the write fails
	}
	if s.queued {
		s.engine.Standby()
	}
}

// queue notes that out is about to grow. The lock is held.
func (s *h1Stream) queue() {
	s.queued = true
	if s.shared {
		s.holding = s
	}
}

// flushHeld sends the responses that a blocked handler is holding up.
func (c *conn) flushHeld() {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if s := c.holding; s != nil {
		_ = s.flushLocked() // kept in writeErr
	}
}

// WriteHead implements exchange.Stream.
func (s *h1Stream) WriteHead(r *message.Response, content []byte, whole bool) error {
	req := &s.exchange.Request
	s.framing = h1.ResponseFraming(req, r)
	s.last = req.Close || s.framing == h1.UntilClose || s.requests == s.svc.MaxRequestsPerConn ||
		!s.svc.server.keepsAlive() ||
		r.Header.Has&message.Connection != 0 && message.HasToken(r.Header.Special(message.Connection), "close")
	if req.ContentLength != 0 && !s.last {
		s.last = !s.settleBody(whole)
	}
	if s.framing == h1.UntilClose {
		s.mustReset.Store(true)
	}
	date := s.svc.server.date.Now()

	s.lock()
	if len(s.out) > maxOutput {
		s.send(nil)
	}
	s.queue()
	s.started, s.mark = true, len(s.out)
	s.out = h1.AppendResponse(s.out, req, r, s.framing, s.last, date)
	err := s.writeContent(content)
	s.unlock()
	return err
}

// settleBody deals with an unread request body as the response starts. It
// reports whether the connection may yet serve another request.
func (s *h1Stream) settleBody(whole bool) (reusable bool) {
	e := &s.exchange
	switch {
	case s.unread.Load() == 0:
		return true
	case s.owesContinue.Load():
		return false
	case e.FullDuplex:
		return !whole || s.discardable()
	case !s.discardable() || e.Request.Continue:
		return false
	}
	// Many clients send the whole body before they read anything, and would
	// deadlock with a handler that writes a lot and reads nothing.
	e.DiscardBody(func() { reusable = s.discard(true) })
	return reusable
}

// WriteBody implements exchange.Stream.
func (s *h1Stream) WriteBody(p []byte) error {
	s.lock()
	defer s.unlock()
	s.queue()
	return s.writeContent(p)
}

func (s *h1Stream) writeContent(p []byte) error {
	if len(p) == 0 || s.framing == h1.NoContent || s.writeErr != nil {
		return s.writeErr
	}
	if s.framing == h1.Chunked {
		s.out = h1.AppendChunkLine(s.out, len(p))
	}
	if len(s.out)+len(p) <= maxOutput {
		s.out = append(s.out, p...)
	} else {
		if s.tls != nil && len(s.out) > 0 {
			// Fill the record that the buffer would leave short.
			n := min(len(p), wire.TLSRecordSize-len(s.out)%wire.TLSRecordSize)
			s.out, p = append(s.out, p[:n]...), p[n:]
		}
		s.send(p)
	}
	if s.framing == h1.Chunked {
		s.out = append(s.out, h1.ChunkEnd...)
	}
	return s.writeErr
}

// send writes the buffer and then p. The lock is held.
func (s *h1Stream) send(p []byte) {
	var err error
	switch {
	case s.writeErr != nil:
	case len(p) == 0:
		_, err = s.io.Write(s.out)
	case s.tls == nil:
		err = s.engine.WritePair(s.out, p)
	default:
		if _, err = s.io.Write(s.out); err == nil {
			_, err = s.io.Write(p)
		}
	}
	s.out, s.mark = s.out[:0], -1
	if cap(s.out) > maxKeptOutput {
		s.out = make([]byte, 0, outputSize)
	}
	s.failWrite(err)
}

func (s *h1Stream) failWrite(err error) {
	if err != nil {
		s.writeErr = err
		s.Hangup(true)
	}
}

func (s *h1Stream) flushLocked() error {
	if len(s.out) > 0 {
		s.send(nil)
	}
	if s.shared {
		s.holding = nil
	}
	return s.writeErr
}

// Flush implements exchange.Stream.
func (s *h1Stream) Flush() error {
	s.lock()
	err := s.flushLocked()
	s.unlock()
	s.queued = false
	return err
}

// flushResponses sends the finished responses, and ends their write deadline.
func (s *h1Stream) flushResponses() error {
	err := s.Flush()
	if s.deadlineSet.Load() {
		s.deadlineSet.Store(false)
		_ = s.io.SetWriteDeadline(time.Time{})
	}
	return err
}

// WriteInterim implements exchange.Stream.
func (s *h1Stream) WriteInterim(status int, h *message.Header) error {
	if s.exchange.Request.Minor == 0 {
		return nil // RFC 9110, 15.2: an HTTP/1.0 client would take it for the answer
	}
	s.lock()
	defer s.unlock()
	if status == http.StatusContinue {
		s.owesContinue.Store(false)
	}
	s.out = h1.AppendInterim(s.out, status, h)
	return s.flushLocked()
}

// sendContinue asks for the body, unless the final response has begun.
func (s *h1Stream) sendContinue() {
	s.lock()
	defer s.unlock()
	if s.owesContinue.Swap(false) && !s.started {
		s.out = h1.AppendInterim(s.out, http.StatusContinue, &message.Header{})
		_ = s.flushLocked() // kept in writeErr
	}
}

// SendFile implements exchange.Stream.
func (s *h1Stream) SendFile(file *io.LimitedReader) (int64, error) {
	if s.tls != nil || s.framing != h1.ByLength {
		return 0, nil
	}
	s.lock()
	defer s.unlock()
	if err := s.flushLocked(); err != nil {
		return 0, err
	}
	n, err := s.engine.ReadFrom(file)
	s.failWrite(err)
	return n, err
}

// endResponse completes a response whose content has all been written.
func (s *h1Stream) endResponse() {
	e := &s.exchange
	s.started = false
	s.last = s.last || s.framing == h1.ByLength && (e.Short() || e.Overran())
	if s.framing == h1.Chunked {
		s.lock()
		s.queue()
		s.out = h1.AppendLastChunk(s.out, &e.Trailer)
		s.unlock()
	}
	// Only another request that has arrived is worth waiting for.
	if s.shared && !s.in.Empty() && !s.last {
		return
	}
	if s.flushResponses() != nil {
		s.last = true
	} else if s.framing == h1.UntilClose {
		s.mustReset.Store(false)
	}
}

// retract takes the current response back, if none of it has left.
func (s *h1Stream) retract() bool {
	s.lock()
	defer s.unlock()
	if s.started && s.mark >= 0 {
		s.out, s.started = s.out[:s.mark], false
	}
	return !s.started
}

// abortResponse sees to it that the client cannot take the response for whole.
func (s *h1Stream) abortResponse() outcome {
	looksCut := s.framing == h1.Chunked || s.framing == h1.ByLength && s.exchange.Short()
	whole := !looksCut && !s.retract()
	if s.mustReset.Store(whole); whole {
		s.lock()
		s.out = s.out[:0]
		s.unlock()
	}
	return closeGently
}
