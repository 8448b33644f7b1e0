package server

import (
	"io"
	"net/http"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/message"
)

// WriteInterim implements exchange.Stream.
func (s *h2Stream) WriteInterim(status int, h *message.Header) error {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	// No window limits these, and a client that is so far behind has no use for hints.
	if s.owesContinue && status == http.StatusContinue || !s.c.core.Full() {
		s.writeInterim(status, h)
	}
	return s.err
}

func (s *h2Stream) writeInterim(status int, h *message.Header) {
	if status == http.StatusContinue {
		s.owesContinue = false
	}
	if s.err == nil {
		s.c.core.WriteResponse(&s.state, &message.Response{Status: status, Header: *h, Length: -1}, "", false)
		s.c.kick()
	}
}

// WriteHead implements exchange.Stream. A small response is queued only when its
// handler returns, in one step and with its end.
func (s *h2Stream) WriteHead(r *message.Response, content []byte, _ bool) error {
	if r.Status == http.StatusSwitchingProtocols {
		s.exchange.Abort() // RFC 9113, 8.6
		return http.ErrNotSupported
	}
	s.headDue = true
	return s.WriteBody(content)
}

func (s *h2Stream) hasContent() bool {
	return s.exchange.Request.KnownMethod != http.MethodHead && message.BodyAllowed(s.exchange.Response.Status)
}

// WriteBody implements exchange.Stream.
func (s *h2Stream) WriteBody(p []byte) error {
	switch {
	case !s.hasContent():
		return nil
	case len(s.held)+len(p) <= h2.MinFrameSize:
		s.held = append(s.held, p...)
		return nil
	}
	return s.flush(p)
}

// Flush implements exchange.Stream.
func (s *h2Stream) Flush() error { return s.flush(nil) }

// flush queues what is held and then p, and has another goroutine send them.
func (s *h2Stream) flush(p []byte) error {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	err := s.submit(s.held, false)
	if s.held = s.held[:0]; err == nil && len(p) > 0 {
		err = s.submit(p, false)
	}
	s.c.kick()
	return err
}

// submit queues the head if it is due, and content, waiting for room and window.
// c.mu is held.
func (s *h2Stream) submit(content []byte, end bool) error {
	c := s.c
	if s.err != nil {
		return s.err
	}
	if s.headDue {
		s.headDue, s.answered = false, true
		c.core.WriteResponse(&s.state, &s.exchange.Response, c.svc.server.date.Now(), end && len(content) == 0)
		if len(content) == 0 {
			return nil
		}
	}
	if c.core.Send(&s.state, content, end); s.state.Sending() {
		c.kick()
		for s.state.Sending() {
			s.changed.Wait()
		}
	}
	return s.err
}

// SendFile implements exchange.Stream. Frames leave no room for it.
func (s *h2Stream) SendFile(*io.LimitedReader) (int64, error) { return 0, nil }
