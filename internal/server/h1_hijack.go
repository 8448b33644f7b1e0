package server

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/wire"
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

	nc, buffered := s.public, bytes.Clone(s.in.Unread())
	leased := s.offered.Load()
	switch {
	case leased != nil:
		nc = leased.take()
	case s.tls == nil || !s.onLoop: // under TLS on the event loop, the socket cannot be swapped for another
		released, ahead, err := s.engine.Release()
		if err != nil {
			return nil, nil, err
		}
		nc, buffered = released, append(buffered, ahead...)
	}
	s.hijacked = true
	s.report(http.StateHijacked)
	size := minBuffer // a tenant has buffers of its own
	if leased == nil {
		size = wire.InputSize
		s.svc.server.remove(s.conn)
	}
	s.dropBuffers()
	s.mu.Lock()
	s.public = nc
	s.mu.Unlock()

	// Callers ask Buffered for the bytes that they must not lose.
	r := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(buffered), nc), max(len(buffered), size))
	if _, err := r.Peek(len(buffered)); err != nil {
		return nil, nil, err
	}
	return nc, bufio.NewReadWriter(r, bufio.NewWriterSize(nc, size)), nil
}

// minBuffer is the smallest that package bufio makes.
const minBuffer = 16

// dropBuffers frees what a handler that runs for long would otherwise keep alive.
func (s *h1Stream) dropBuffers() {
	s.exchange.Request.Detach()
	s.in = wire.Input{}
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.out = nil
}
