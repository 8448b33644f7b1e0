package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

// An h2Stream is one request on an HTTP/2 connection, and its response's Body.
type h2Stream struct {
	h        *h2Conn
	ctx      context.Context
	deadline time.Time
	watchdog watchdog
	upload   *upload // nil if the request is sent whole

	// Guarded by h.mu.
	state    h2.Stream[*h2Stream]
	changed  sync.Cond
	method   string
	interims []message.Reply // that the caller has yet to see
	room     int             // for further heads
	reply    message.Reply
	hasReply bool
	body     wire.Queue
	trailer  message.Head
	complete bool // the response has ended
	closed   bool // by the caller
	settled  bool // the stream is over and its lease is given back
	err      error
	retry    retry
	bodyErr  bool // err is that of the request's body
}

// Only a stream that was never handed out as a Body is reused.
var h2Streams = sync.Pool{New: func() any {
	s := new(h2Stream)
	s.state.Owner, s.watchdog.fire = s, s.interrupt
	return s
}}

var (
	errInterims = errors.New("http2: too many interim responses")
	errHeadSize = errors.New("http2: the request's headers are larger than the server allows")
)

// exchange makes an HTTP/2 request.
func (h *h2Conn) exchange(call *Call, l lease) *Error {
	c := h.conn
	call.traceConn(l)
	var content []byte
	if call.source != nil && call.inlineBody() {
		var err error
		if content, err = call.source.appendAll(nil); err != nil {
			_ = c.origin.release(c)
			return &Error{Phase: PhaseSend, Err: err}
		}
	}
	s := h2Streams.Get().(*h2Stream)
	s.h, s.ctx, s.deadline, s.method, s.changed.L = h, call.ctx, call.Deadline, call.Request.Method, &h.mu
	s.room = c.origin.t.cfg.MaxHeadBytes
	if call.source != nil && content == nil {
		s.upload = newUpload(call)
	}

	h.mu.Lock()
	if err := h.draining; err != nil {
		h.mu.Unlock()
		c.origin.retire(c)
		_ = c.origin.release(c)
		if l.reused {
			return &Error{Phase: PhaseSend, Err: err, retry: retryAlways}
		}
		return &Error{Phase: PhaseSend, Err: err, retry: retryUnprocessed}
	}
	if !h.core.Fits(&call.Request) {
		h.mu.Unlock()
		_ = c.origin.release(c)
		return &Error{Phase: PhaseSend, Err: errHeadSize}
	}
	h.streams++
	h.core.WriteRequest(&s.state, &call.Request, call.source == nil)
	if content != nil {
		h.core.Send(&s.state, content, true)
	}
	spent := h.core.Exhausted() || call.Close
	h.unlock()
	if spent {
		c.origin.retire(c)
	}

	s.watchdog.start(call.ctx, call.Deadline)
	call.traceHead(":authority")
	if s.upload != nil {
		s.upload.start(s)
	} else {
		traceWrote(call.trace, nil)
	}
	if err := s.awaitReply(call); err != nil {
		return s.fail(call, l, err)
	}
	return nil
}

// maxInlineContent is the most of a finished response that is handed over whole.
const maxInlineContent = 4 << 10

func (s *h2Stream) awaitReply(call *Call) error {
	h := s.h
	h.mu.Lock()
	for first := true; ; first = false {
		for !s.hasReply && s.err == nil && len(s.interims) == 0 {
			s.changed.Wait()
		}
		interims, failed := s.interims, s.err
		if s.interims = nil; !s.hasReply && failed != nil {
			h.mu.Unlock()
			return failed
		}
		if call.trace != nil {
			h.mu.Unlock()
			if first {
				call.traceFirstByte()
			}
			for i := range interims {
				if err := call.traceInterim(&interims[i]); err != nil {
					return err
				}
			}
			h.mu.Lock()
		}
		if s.hasReply && len(s.interims) == 0 {
			break
		}
	}

	// The stream's buffers may soon be another's, so the call gets copies.
	fields := call.Reply.Fields[:0]
	call.out = append(call.out[:0], s.reply.Buf...)
	call.Reply, call.TLS = s.reply, h.conn.tls
	call.Reply.Head = message.Head{Buf: call.out, Fields: append(fields, s.reply.Fields...)}
	whole := s.settled && s.complete && s.upload == nil && s.body.Len() <= maxInlineContent && len(s.trailer.Fields) == 0
	if whole {
		size := len(call.out)
		call.out = append(call.out, make([]byte, s.body.Len())...)
		call.Content = call.out[size:]
		h.core.Consume(nil, s.body.Take(call.Content))
	}
	h.unlock()
	switch {
	case !whole:
		if call.Body = s; s.upload != nil {
			s.upload.source.commit()
		}
	case s.watchdog.stop():
		s.recycle()
	}
	return nil
}

func (s *h2Stream) recycle() {
	s.h, s.ctx, s.changed.L = nil, nil, nil
	s.watchdog.timer = nil // one made under testing/synctest must not leave its bubble
	s.hasReply, s.complete, s.settled, s.err, s.retry = false, false, false, nil, retryNever
	if s.reply.Reset(); cap(s.reply.Buf) <= maxKeptBuffer {
		h2Streams.Put(s)
	}
}

// fail gives up a stream that has no response.
func (s *h2Stream) fail(call *Call, l lease, err error) *Error {
	s.watchdog.stop()
	s.h.mu.Lock()
	failure := &Error{Phase: PhaseResponse, Sent: s.retry != retryUnprocessed, Err: err, retry: s.retry}
	if s.bodyErr || !s.state.SentAll() {
		failure.Phase = PhaseSend
	}
	heard := s.room < s.h.conn.origin.t.cfg.MaxHeadBytes // an interim response
	s.abort(err)
	s.h.unlock()
	if failure.retry == retryIdempotent && (!l.reused || heard) {
		failure.retry = retryNever
	}
	if failure.retry == retryUnprocessed && call.refusals > 0 {
		// The server is at some limit that it has not announced.
		s.h.conn.origin.retire(s.h.conn)
	}
	return failure
}

// onHead takes a head from the reader. h.mu is held for it and its kin.
func (s *h2Stream) onHead(e *h2.Event[*h2Stream]) {
	core := &s.h.core
	s.reply.Reset()
	if err := core.ReadResponse(&s.reply, e, s.method); err != nil {
		s.h.countError(err)
		core.Reset(&s.state, err.Code)
		s.onEnd(err, retryNever)
		return
	}
	if !s.reply.Interim() {
		s.hasReply = true
		s.upload.decide(s.reply.Status < 300)
		s.onData(nil, e.End)
		return
	}
	if s.room -= len(s.reply.Buf) + 32; s.room < 0 {
		s.abort(errInterims)
		return
	}
	if s.reply.Status == http.StatusContinue {
		s.upload.decide(true)
	}
	s.interims, s.reply = append(s.interims, s.reply), message.Reply{}
	s.changed.Broadcast()
}

func (s *h2Stream) onData(content []byte, end bool) {
	s.body.Put(content)
	if s.complete = end; end && s.reply.Status >= 300 {
		s.h.core.Reset(&s.state, h2.Cancel) // the rest of the request is of no use
	}
	s.changed.Broadcast()
	s.settle()
}

// onEnd follows the early end of the stream. A response that was complete stands.
func (s *h2Stream) onEnd(err error, retry retry) {
	if s.err == nil && !s.complete {
		s.err, s.retry = err, retry
	}
	s.changed.Broadcast()
	s.settle()
}

// settle gives the lease back if the stream is over.
func (s *h2Stream) settle() {
	if !s.settled && !s.state.Open() {
		s.settled = true
		s.h.streams--
		s.h.freed++
		s.upload.decide(false)
		if s.hasReply && s.upload != nil && !s.state.SentAll() {
			// There will be no further attempt, and the upload may be blocked in Read.
			go s.upload.source.close()
		}
	}
}

// abort resets the stream and drops what it has received.
func (s *h2Stream) abort(err error) {
	s.h.core.Reset(&s.state, h2.Cancel)
	if n := s.body.Clear(); n > 0 {
		s.h.core.Consume(nil, n)
		s.complete = false
	}
	s.onEnd(err, retryNever)
}

// interrupt is the watchdog's call.
func (s *h2Stream) interrupt() {
	s.h.mu.Lock()
	s.abort(s.h.conn.origin.t.interruption(s.ctx, s.deadline))
	s.h.unlock()
}

var errStreamOver = errors.New("http2: the stream ended before its request did")

func (s *h2Stream) sendContent(p []byte, trailer *message.Header) error {
	h := s.h
	h.mu.Lock()
	defer h.unlock()
	if !s.state.Open() {
		return errStreamOver
	}
	hasTrailer := trailer != nil && len(trailer.Lines) > 0
	if h.core.Send(&s.state, p, trailer != nil && !hasTrailer); s.state.Sending() {
		h.unlock() // wakes the writer
		h.mu.Lock()
		for s.state.Sending() {
			s.changed.Wait()
		}
	}
	if hasTrailer && s.state.Open() {
		h.core.WriteTrailers(&s.state, trailer)
	}
	if s.settle(); !s.state.Open() && !s.state.SentAll() {
		return errStreamOver
	}
	return nil
}

func (s *h2Stream) failUpload(err error) {
	s.h.mu.Lock()
	defer s.h.unlock()
	if s.state.Open() {
		s.bodyErr = true
		s.h.core.Reset(&s.state, h2.Cancel)
		s.onEnd(err, retryNever)
	}
}

func (s *h2Stream) Read(p []byte) (n int, err error) {
	h := s.h
	h.mu.Lock()
	for !s.closed && s.body.Len() == 0 && !s.complete && s.err == nil && len(p) > 0 {
		s.changed.Wait()
	}
	n = s.body.Take(p)
	h.core.Consume(&s.state, n)
	switch {
	case s.closed:
		err = http.ErrBodyReadAfterClose
	case s.body.Len() > 0:
	case s.complete:
		err = io.EOF
	default:
		err = s.err
	}
	over := err != nil && s.settled
	if over {
		s.watchdog.stop()
	}
	h.unlock()
	if over && s.upload != nil {
		s.upload.source.close()
	}
	if err != nil && err != io.EOF && h.conn.origin.t.Closed() {
		err = ErrClosed
	}
	return n, err
}

func (s *h2Stream) Trailer() *message.Head { return &s.trailer }

func (s *h2Stream) Close() error {
	s.h.mu.Lock()
	s.closed = true
	s.watchdog.stop()
	s.abort(http.ErrBodyReadAfterClose)
	s.h.unlock()
	if s.upload != nil {
		s.upload.source.close()
	}
	return nil
}
