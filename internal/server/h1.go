package server

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/engine"
	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/wire"
)

// An h1Stream is the working memory of an HTTP/1 connection that has input: its
// buffers and its one exchange. An idle connection on the event loop has none.
type h1Stream struct {
	*conn
	exchange exchange.Exchange
	in       wire.Input
	parser   h1.RequestParser
	h1Body
	h1Output

	// Set by whichever of the handler's goroutines gets there.
	watched     atomic.Bool
	deadlineSet atomic.Bool // a write deadline is in force
	offered     atomic.Pointer[lease]
}

var h1Streams = sync.Pool{New: func() any {
	s := new(h1Stream)
	s.exchange.Init(s)
	return s
}}

// maxKeptFields bounds the table of fields that a pooled stream keeps.
const maxKeptFields = 256

func (s *h1Stream) release() {
	s.conn, s.shared = nil, false
	s.in.Reset()
	s.exchange.Request.Buf = nil
	if cap(s.exchange.Request.Fields) > maxKeptFields {
		s.exchange.Request.Fields = nil
	}
	h1Streams.Put(s)
}

// An outcome is what becomes of the connection after a step.
type outcome uint8

const (
	proceed     outcome = iota
	park                // until there is input
	closeNow            // the peer has nothing more on the way
	closeGently         // it may have
	leave               // to the handler that hijacked it
	becomeH2
)

// serveH1 serves requests until the connection is idle or over.
func (c *conn) serveH1() {
	s := h1Streams.Get().(*h1Stream)
	if s.conn = c; s.out == nil {
		s.out = make([]byte, 0, outputSize)
	}
	next := proceed
	defer func() {
		if next == proceed { // a panic, or runtime.Goexit
			c.recovered(recover())
			s.exchange.Abort()
			s.end(s.finishRequest())
		}
	}()
	for next == proceed {
		if next = s.readHead(); next == proceed {
			s.beginRequest()
			c.handle(&s.exchange)
			next = s.finishRequest()
		}
	}
	if next == park {
		s.release()
		c.engine.Park()
		return
	}
	if next == becomeH2 {
		read := bytes.Clone(s.in.Unread())
		s.release()
		c.startH2(read)
		return
	}
	s.end(next)
}

// end closes the connection in the way asked for.
func (s *h1Stream) end(how outcome) {
	if how != leave {
		if s.Flush() == nil && how == closeGently && !s.mustReset.Load() {
			s.linger(s.unread.Load() != 0 || !s.in.Empty())
		}
		s.close()
	}
	s.parser = h1.RequestParser{}
	s.exchange.Reset()
	s.writeMu.Lock()
	s.holding, s.h1Output = nil, h1Output{out: s.out[:0]}
	s.writeMu.Unlock()
	s.unread.Store(0)
	s.owesContinue.Store(false)
	s.deadlineSet.Store(false)
	s.release()
}

// maxEmptyLines bounds the CR and LF bytes skipped before a request in one turn.
const maxEmptyLines = 4096

// readHead reads and parses the next request's head.
func (s *h1Stream) readHead() outcome {
	skipped := 0
	for skipped += s.in.SkipEmptyLines(); s.in.Empty(); skipped += s.in.SkipEmptyLines() {
		if skipped > maxEmptyLines {
			return closeNow
		}
		if next := s.awaitRequest(); next != proceed {
			return next
		}
	}
	s.idle = false
	if s.svc.HTTP.ReadTimeout > 0 {
		s.began = time.Now()
	}
	if s.mayBeH2() {
		if next := s.readPreface(); next != proceed {
			return next
		}
	}
	for {
		n, fault := s.parser.Parse(&s.exchange.Request, s.in.Unread(), s.svc.headLimit)
		if n > 0 {
			s.in.Pin(n)
			return proceed
		}
		if fault != nil {
			s.report(http.StateActive)
			if s.mayBeH2() && !s.namesHTTP() {
				s.counters.errors.Add(1)
				return closeGently
			}
			return s.refuse(fault)
		}
		if s.phase() != phaseHead {
			s.await(phaseHead, s.svc.headTimeout)
		}
		if s.flushResponses() != nil {
			return closeNow
		}
		if err := s.in.Fill(s.io); err != nil {
			s.report(http.StateActive)
			if err == io.EOF {
				return s.refuse(h1.ErrCutShort)
			}
			return closeNow
		}
	}
}

// awaitRequest sends what is due and reads, unless that would mean waiting.
func (s *h1Stream) awaitRequest() outcome {
	if s.requests > 0 && !s.idle {
		if s.queued && s.flushResponses() != nil {
			return closeNow
		}
		s.idle = true
		s.await(phaseIdle, s.svc.idleTimeout)
	}
	s.engine.SetIdle(true)
	err := s.in.Fill(s.io)
	s.engine.SetIdle(false)
	switch err { //nolint:errorlint // crypto/tls does not wrap it
	case nil:
		return proceed
	case engine.ErrIdle:
		return park
	}
	return closeNow
}

// refuse answers a request that cannot be served.
func (s *h1Stream) refuse(fault *h1.Error) outcome {
	s.counters.errors.Add(1)
	s.lock()
	s.out = h1.AppendRefusal(s.out, fault, s.svc.server.date.Now())
	s.unlock()
	return closeGently
}

func (s *h1Stream) beginRequest() {
	s.requests++
	if s.exchange.Request.ContentLength != 0 {
		s.beginBody()
	} else {
		s.await(phaseActive, 0)
	}
	s.beginResponse()
	s.report(http.StateActive)
}

// finishRequest completes the response and readies the stream for the next.
func (s *h1Stream) finishRequest() outcome {
	e := &s.exchange
	err := e.Finish()
	if s.watched.Load() {
		s.watched.Store(false)
		s.unwatch()
	}
	if s.offered.Load() != nil {
		s.offered.Store(nil)
	}
	if s.hijacked {
		if t := s.tenant(); t != nil && e.Aborted() {
			t.Abandon()
		}
		return leave
	}
	if e.Request.ContentLength != 0 {
		s.discardBuffered()
		if s.fault != nil && s.retract() {
			return s.refuse(s.fault)
		}
	}
	if e.Aborted() || e.Response.Status >= 500 {
		s.counters.errors.Add(1)
	}
	if e.Aborted() {
		return s.abortResponse()
	}
	if err != nil {
		return closeNow
	}
	s.endResponse()
	if s.last || s.unread.Load() != 0 && !s.discardAfterResponse() {
		return s.closing()
	}
	e.Reset()
	s.in.Unpin()
	if s.svc.HTTP.ConnState != nil || s.deadlineSet.Load() && s.svc.HTTP.WriteTimeout <= 0 {
		// Neither the hook nor a handler's own deadline may run ahead of it.
		if s.flushResponses() != nil {
			return closeNow
		}
		s.report(http.StateIdle)
	}
	return proceed
}

// closing says how to close after a whole response. A client that asked for it
// sends nothing more, but stray bytes do occur, and a large response would be
// exposed to them for long.
func (s *h1Stream) closing() outcome {
	if _, size := s.exchange.Written(); s.exchange.Request.Close && s.unread.Load() == 0 && s.in.Empty() && size <= outputSize {
		return closeNow
	}
	return closeGently
}

// Watch implements exchange.Stream.
func (s *h1Stream) Watch(ctx *exchange.Context) (gone bool) {
	s.watched.Store(true)
	return s.conn.Watch(ctx)
}

// SetReadDeadline implements exchange.Stream.
func (s *h1Stream) SetReadDeadline(t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase() == phaseReleased {
		return s.public.SetReadDeadline(t)
	}
	if s.bodyPending { // otherwise nothing is left to read
		s.setDeadline(t)
	}
	return nil
}

// SetWriteDeadline implements exchange.Stream.
func (s *h1Stream) SetWriteDeadline(t time.Time) error {
	s.deadlineSet.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.public.SetWriteDeadline(t)
}
