package server

import (
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/message"
)

// onData takes a request's content from the reader of frames. c.mu is held.
func (s *h2Stream) onData(content []byte, end bool) {
	s.bodyEnded, s.owesContinue = end, false
	if !s.bodyClosed {
		s.body.write(content)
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
	} else if s.discarded > maxDiscard {
		s.reset(h2.NoError, nil)
	}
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
		case s.err != nil:
			return 0, s.err
		case s.body.size > 0:
			n := s.body.read(p)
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
	if n := s.body.size; n > 0 {
		s.body.clear()
		s.c.core.Consume(&s.state, n)
	}
}

// A chunkQueue holds content between its arrival and its reading. The windows
// bound it. Small frames share a chunk, so that they cannot multiply the memory.
type chunkQueue struct {
	first, last *chunk
	size        int
}

type chunk struct {
	next       *chunk
	start, end int
	data       [h2.MinFrameSize - 32]byte // with the rest, a size class of the allocator
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func (q *chunkQueue) write(p []byte) {
	q.size += len(p)
	for len(p) > 0 {
		if q.first == nil {
			q.first = chunks.Get().(*chunk)
			q.last = q.first
		} else if q.last.end == len(q.last.data) {
			q.last.next = chunks.Get().(*chunk)
			q.last = q.last.next
		}
		n := copy(q.last.data[q.last.end:], p)
		q.last.end += n
		p = p[n:]
	}
}

func (q *chunkQueue) read(p []byte) (total int) {
	for q.first != nil && total < len(p) {
		k := q.first
		n := copy(p[total:], k.data[k.start:k.end])
		total += n
		if k.start += n; k.start == k.end {
			q.pop()
		}
	}
	q.size -= total
	return total
}

func (q *chunkQueue) pop() {
	k := q.first
	q.first = k.next
	k.next, k.start, k.end = nil, 0, 0
	chunks.Put(k)
}

func (q *chunkQueue) clear() {
	for q.first != nil {
		q.pop()
	}
	q.size = 0
}
