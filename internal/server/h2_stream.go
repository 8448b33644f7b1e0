package server

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

// An h2Stream is one request on an HTTP/2 connection. It is reused once its handler
// has returned and it is no longer open.
type h2Stream struct {
	c        *h2Conn
	exchange exchange.Exchange

	// Guarded by c.mu.
	state   h2.Stream[*h2Stream]
	next    *h2Stream // in the connection's queue
	changed sync.Cond // for content, window, a deadline or a reset
	h2Shared

	// These belong to the goroutine that is writing the response.
	headDue bool   // the head has yet to be queued
	held    []byte // content that has yet to be, at most a frame
}

// h2Shared is what the handler and the reader of frames both see of a stream.
type h2Shared struct {
	err     error // why the stream ended early
	ctx     *exchange.Context
	started bool // the handler has been called
	ending  bool // the handler has returned, and the response may be waiting for window
	handled bool // the response has been queued too, or given up
	vacated bool

	body         wire.Queue
	trailer      message.Head
	bodyEnded    bool
	bodyClosed   bool // the handler wants no more of it
	discarded    int  // since the handler returned
	owesContinue bool
	answered     bool // the final head has been queued

	tooLarge bool
	headSize int

	readBy, writeBy time.Time
	readExpired     bool
}

var h2Streams = sync.Pool{New: func() any {
	s := new(h2Stream)
	s.exchange.Init(s)
	s.state.Owner = s
	return s
}}

// shrink lets go of the buffers of a head that was unusually large. What it keeps
// fits in freeHead.
func shrink(h *message.Head) {
	if cap(h.Buf) > 16<<10 || cap(h.Fields) > 128 {
		*h = message.Head{}
	}
}

func (s *h2Stream) recycle() {
	s.exchange.Reset()
	shrink(&s.exchange.Request.Head)
	s.c, s.changed.L, s.headDue, s.held = nil, nil, false, s.held[:0]
	s.h2Shared = h2Shared{}
	h2Streams.Put(s)
}

// serve runs the handler and completes the response.
func (s *h2Stream) serve() {
	c, e := s.c, &s.exchange
	returned := false
	defer func() {
		if !returned { // a panic, or runtime.Goexit
			c.recovered(recover())
			e.Abort()
			s.finish()
			c.engine.Standby() // this goroutine may be lost to the connection
		}
	}()
	if s.tooLarge {
		c.counters.errors.Add(1)
		_ = e.Send(http.StatusRequestHeaderFieldsTooLarge, "text/plain; charset=utf-8", []byte("431 Request Header Fields Too Large\n"))
	} else {
		c.handle(e)
	}
	returned = true
	s.finish()
}

func (s *h2Stream) finish() {
	c, e := s.c, &s.exchange
	_ = e.Finish() // an error is in s.err
	if e.Aborted() || e.Response.Status >= 500 {
		c.counters.errors.Add(1)
	}
	c.mu.Lock()
	s.ending = true
	s.closeBody()
	switch {
	case e.Aborted():
		s.reset(h2.InternalError, http.ErrAbortHandler)
	case e.Short() && s.hasContent():
		_ = s.submit(s.held, false)
		s.reset(h2.InternalError, http.ErrContentLength)
	case len(e.Trailer.Lines) == 0 || !s.hasContent():
		_ = s.submit(s.held, true)
	case s.submit(s.held, false) == nil:
		c.core.WriteTrailers(&s.state, &e.Trailer)
	}
	if h := &e.Response.Header; h.Has&message.Connection != 0 && message.HasToken(h.Special(message.Connection), "close") {
		c.warn()
	}
	s.end()
	c.mu.Unlock()
}

// bodyGrace is how long the rest of an ignored body may take to arrive. Some
// clients treat a reset as a failure even after a whole response, so a small body
// is let through.
const bodyGrace = 250 * time.Millisecond

// end follows the handler, or its being passed over. c.mu is held.
func (s *h2Stream) end() {
	c := s.c
	s.handled = true
	c.headBytes -= s.headSize
	switch {
	case !s.state.Open():
		s.release()
	case s.owesContinue || s.exchange.Request.ContentLength > message.MaxDiscard:
		s.reset(h2.NoError, nil) // RFC 9113, 8.1
	default:
		s.writeBy = c.schedule(time.Now(), bodyGrace)
	}
	if c.active--; c.active == 0 {
		c.onIdle()
	}
}

// vacate stops counting s against the limit on streams, if it is closed and its
// handler has returned. That cannot wait for the handler's goroutine to wake: the
// peer may open another stream as soon as this one ends (RFC 9113, 5.1.2).
func (s *h2Stream) vacate() {
	if (s.ending || s.handled) && !s.state.Open() && !s.vacated {
		s.vacated = true
		s.c.held--
	}
}

func (s *h2Stream) release() {
	s.vacate()
	s.recycle()
}

// reset ends an open stream from our side. c.mu is held.
func (s *h2Stream) reset(code h2.Code, reason error) {
	if s.state.Open() {
		s.c.core.Reset(&s.state, code)
		s.onReset(reason)
	}
}

// onReset follows the early end of the stream. c.mu is held.
func (s *h2Stream) onReset(reason error) {
	if s.handled {
		s.release()
		return
	}
	s.err = reason
	s.vacate()
	if !s.bodyEnded {
		s.dropBody()
	}
	s.changed.Broadcast()
	if s.ctx != nil {
		s.ctx.Cancel()
	}
}

// Watch implements exchange.Stream.
func (s *h2Stream) Watch(ctx *exchange.Context) (gone bool) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.ctx = ctx
	return s.err != nil
}

// Conn implements exchange.Stream.
func (s *h2Stream) Conn() *exchange.Conn { return s.c.Conn() }

// Hijack implements exchange.Stream.
func (s *h2Stream) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return nil, nil, http.ErrNotSupported
}
