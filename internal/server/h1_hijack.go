package server

import (
	"bufio"
	"bytes"
	"github.com/ramjet/ramjet/internal/wire"
	"io"
	"net"
	"net/http"
	"time"
)

// Hijack implements exchange.Stream.
func (s *h1Stream) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if err := s.flushResponses(); err != nil {
		return nil, nil, err
	}
	// The rest of the body is now the new owner's to read.
	s.InterruptBody()
	s.exchange.DiscardBody(func() {})

	s.mu.Lock()
	killed := s.killed
	if !killed {
		s.enter(phaseReleased, time.Time{})
	}
	s.mu.Unlock()
	if killed {
		return nil, nil, net.ErrClosed
	}
	s.engine.Unwatch()

	// Under TLS on the event loop, the socket cannot be swapped for another.
	nc, buffered := s.public, s.in.Unread()
	if s.tls == nil || !s.onLoop {
		released, ahead, err := s.engine.Release()
		if err != nil {
			return nil, nil, err
		}
		nc, buffered = released, append(buffered[:len(buffered):len(buffered)], ahead...)
	}
	s.hijacked = true
	s.report(http.StateHijacked)
	s.svc.server.remove(s.conn)
	s.mu.Lock()
	s.public = nc
	s.mu.Unlock()

	// Callers ask Buffered for the bytes that they must not lose.
	r := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(buffered), nc), max(len(buffered), wire.InputSize))
	if _, err := r.Peek(len(buffered)); err != nil {
		return nil, nil, err
	}
	return nc, bufio.NewReadWriter(r, bufio.NewWriter(nc)), nil
}
