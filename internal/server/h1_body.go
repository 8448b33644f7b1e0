package server

import (
	"cmp"
	"io"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

// h1Body is the state of reading a request's content. Apart from the atomics it
// belongs to whichever goroutine is reading.
type h1Body struct {
	began   time.Time // when the request's first byte was seen, under ReadTimeout
	decoder h1.Body
	fault   *h1.Error
	readErr error // sticky; includes fault

	unread       atomic.Int64 // content still to come: -1 if unknown, 0 at the end
	owesContinue atomic.Bool  // the client waits for 100 (Continue)
	failed       atomic.Bool  // reading has, or has been interrupted
}

func (s *h1Stream) beginBody() {
	r := &s.exchange.Request
	s.decoder.Reset(r.ContentLength)
	s.fault, s.readErr = nil, nil
	s.unread.Store(r.ContentLength)
	s.owesContinue.Store(r.Continue)
	s.failed.Store(false)
	var deadline time.Time
	if d := s.svc.HTTP.ReadTimeout; d > 0 {
		deadline = s.began.Add(d)
	}
	s.mu.Lock()
	s.bodyPending = true
	s.enter(phaseActive, deadline)
	s.mu.Unlock()
}

// ReadBody implements exchange.Stream.
func (s *h1Stream) ReadBody(p []byte) (int, error) {
	switch {
	case s.readErr != nil:
		return 0, s.readErr
	case len(p) == 0:
		return 0, nil
	case s.owesContinue.Load():
		s.sendContinue()
	}
	n, err := s.in.ReadBody(&s.decoder, s.io, p)
	return n, s.afterRead(err)
}

// afterRead records how far the body has got, and returns the error to report.
func (s *h1Stream) afterRead(err error) error {
	switch {
	case err != nil:
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		s.failed.Store(true)
		if s.fault, _ = err.(*h1.Error); s.fault == nil { //nolint:errorlint // the decoder's own
			s.Hangup(true)
		}
	case s.decoder.Done():
		err = io.EOF
		s.unread.Store(0)
		s.bodyConsumed()
	case !s.exchange.Request.Chunked:
		s.unread.Store(s.decoder.Direct())
	}
	s.readErr = err
	return err
}

// Trailer implements exchange.Stream.
func (s *h1Stream) Trailer() *message.Head { return &s.decoder.Trailer }

// CloseBody implements exchange.Stream. What is left is dealt with later.
func (s *h1Stream) CloseBody() {}

// InterruptBody implements exchange.Stream.
func (s *h1Stream) InterruptBody() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bodyPending && s.phase() != phaseReleased {
		s.failed.Store(true)
		s.setDeadline(time.Unix(1, 0))
	}
}

// discard reads up to message.MaxDiscard of the body, and reports whether it ended.
func (s *h1Stream) discard(wait bool) bool {
	var scratch [wire.InputSize / 4]byte
	for left := message.MaxDiscard; s.readErr == nil && left >= 0; {
		n, used, fault := s.decoder.Decode(scratch[:], s.in.Unread())
		s.in.Consume(used)
		left -= n
		var err error
		switch {
		case fault != nil:
			err = fault
		case n > 0 || s.decoder.Done():
		case !wait:
			return false
		default:
			err = s.in.Fill(s.io)
		}
		_ = s.afterRead(err) // kept in readErr
	}
	return s.readErr == io.EOF //nolint:errorlint // set by afterRead
}

// discardBuffered looks at what has arrived of an ignored body, so that a fault
// in it is found while there is still time to say so.
func (s *h1Stream) discardBuffered() {
	if s.unread.Load() != 0 {
		s.discard(false)
	}
}

// discardable reports whether reading the rest of the body might save the
// connection. A client that was never told to continue may or may not send it.
func (s *h1Stream) discardable() bool {
	return s.unread.Load() <= message.MaxDiscard && !s.owesContinue.Load() && !s.failed.Load()
}

// discardAfterResponse sends the response and then reads the rest of the body.
func (s *h1Stream) discardAfterResponse() bool {
	if !s.discardable() || s.flushResponses() != nil {
		return false
	}
	// No handler is waiting for these bytes, so Shutdown need not wait long.
	s.mu.Lock()
	s.enter(phaseHead, cmp.Or(s.deadline, after(s.svc.headTimeout)))
	s.mu.Unlock()
	return s.discard(true)
}
