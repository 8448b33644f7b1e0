package server

import (
	"bytes"
	"io"
	"net/http"
	"os"

	"golang.org/x/net/http/httpguts"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/message"
)

// onData takes a request's content from the reader of frames. c.mu is held.
func (s *h2Stream) onData(content []byte, end bool) {
	s.bodyEnded, s.owesContinue = end, false
	if !s.bodyClosed {
		s.body.Put(content)
		s.changed.Broadcast()
		return
	}
	s.c.core.Consume(&s.state, len(content))
	if !s.handled {
		s.vacate()
		return
	}
	if s.discarded += len(content); !s.state.Open() {
		s.release()
	} else if s.discarded > message.MaxDiscard {
		s.reset(h2.NoError, nil)
	}
}

var errTrailerSize = &h2.Error{Code: h2.EnhanceYourCalm, Reason: "trailers_too_large"}

// onTrailers keeps those of the fields that may be trailers (RFC 9110, 6.5.1).
func (s *h2Stream) onTrailers(fields *message.Head) {
	if !s.bodyClosed {
		size := headCost(fields)
		if !s.c.affords(size, s.headSize) {
			s.c.countError(errTrailerSize)
			s.reset(errTrailerSize.Code, errTrailerSize)
			return
		}
		s.headSize += size
		s.c.headBytes += size
		s.trailer.Buf = bytes.Clone(fields.Buf)
		for _, f := range fields.Fields {
			if httpguts.ValidTrailerHeader(fields.View(f.Name)) {
				s.trailer.Fields = append(s.trailer.Fields, f)
			}
		}
	}
	s.onData(nil, true)
}

// ReadBody implements exchange.Stream.
func (s *h2Stream) ReadBody(p []byte) (int, error) {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.owesContinue && !s.answered {
		s.writeInterim(http.StatusContinue, &message.Header{})
	}
	for {
		switch {
		case s.bodyClosed:
			return 0, http.ErrBodyReadAfterClose
		case s.err != nil && !s.bodyEnded:
			return 0, s.err
		case s.body.Len() > 0:
			n := s.body.Take(p)
			c.core.Consume(&s.state, n)
			c.kick()
			return n, nil
		case s.bodyEnded:
			return 0, io.EOF
		case s.readExpired:
			return 0, os.ErrDeadlineExceeded
		case len(p) == 0:
			return 0, nil
		}
		s.changed.Wait()
	}
}

// Trailer implements exchange.Stream.
func (s *h2Stream) Trailer() *message.Head { return &s.trailer }

// CloseBody implements exchange.Stream.
func (s *h2Stream) CloseBody() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.closeBody()
	s.changed.Broadcast()
	s.c.kick()
}

// InterruptBody implements exchange.Stream.
func (s *h2Stream) InterruptBody() { s.CloseBody() }

func (s *h2Stream) closeBody() {
	s.bodyClosed = true
	s.dropBody()
}

// dropBody returns the credit for content that will never be read.
func (s *h2Stream) dropBody() {
	if n := s.body.Clear(); n > 0 {
		s.c.core.Consume(&s.state, n)
	}
}
