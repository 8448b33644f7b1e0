// Package server joins the engines to the protocol cores. It accepts
// connections, keeps their time-outs, turns their bytes into exchanges for a
// handler, and shuts them down.
package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/ramjet/ramjet/internal/message"
)

// A Server is the state that a server's listeners share. Its zero value is ready.
type Server struct {
	stopping    atomic.Bool
	noKeepAlive atomic.Bool
	date        message.DateCache
	counters    counters

	mu         sync.Mutex
	listeners  map[*listener]struct{}
	accepting  sync.WaitGroup // one for each listener
	conns      *conn          // a linked list
	open       uint64
	accepted   uint64
	onShutdown []func()
	companions []Companion
	draining   chan struct{}
	empty      chan struct{} // closed when the last connection goes; nil if nobody waits
}

// listener closes its net.Listener at most once.
type listener struct {
	net.Listener
	close func() error
}

func (s *Server) addListener(l *listener) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Load() {
		return http.ErrServerClosed
	}
	if s.listeners == nil {
		s.listeners = map[*listener]struct{}{}
	}
	s.listeners[l] = struct{}{}
	s.accepting.Add(1)
	return nil
}

func (s *Server) removeListener(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, l)
	s.accepting.Done()
}

func (s *Server) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.counters = &s.counters[s.accepted%uint64(len(s.counters))]
	s.accepted++
	s.open++
	if c.next = s.conns; c.next != nil {
		c.next.prev = c
	}
	s.conns = c
}

// remove is called once for each connection, when it closes or is hijacked.
func (s *Server) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.prev != nil {
		c.prev.next = c.next
	} else {
		s.conns = c.next
	}
	if c.next != nil {
		c.next.prev = c.prev
	}
	c.prev, c.next = nil, nil
	if s.open--; s.open == 0 && s.empty != nil {
		close(s.empty)
		s.empty = nil
	}
}

// each calls f for every open connection, with no lock held.
func (s *Server) each(f func(*conn)) {
	s.mu.Lock()
	conns := make([]*conn, 0, s.open)
	for c := s.conns; c != nil; c = c.next {
		conns = append(conns, c)
	}
	s.mu.Unlock()
	for _, c := range conns {
		f(c)
	}
}

// Stopping reports whether Shutdown or Close has been called.
func (s *Server) Stopping() bool { return s.stopping.Load() }

func (s *Server) keepsAlive() bool { return !s.stopping.Load() && !s.noKeepAlive.Load() }

// Draining is closed once Stopping.
func (s *Server) Draining() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drainingLocked()
}

func (s *Server) drainingLocked() chan struct{} {
	if s.draining == nil {
		s.draining = make(chan struct{})
	}
	return s.draining
}

// stop closes the listeners and returns when no more connections can be added.
func (s *Server) stop() error {
	s.mu.Lock()
	if !s.stopping.Swap(true) {
		close(s.drainingLocked())
	}
	var err error
	for l := range s.listeners {
		err = errors.Join(err, l.close())
	}
	s.mu.Unlock()
	s.accepting.Wait()
	return err
}

// Close closes the listeners and the connections at once.
func (s *Server) Close() error {
	err := s.stop()
	s.each((*conn).kill)
	return cmp.Or(err, s.eachCompanion(Companion.Close)())
}

// Shutdown closes the listeners and waits for the connections to finish.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.stop()
	companions := s.eachCompanion(func(c Companion) error { return c.Shutdown(ctx) })
	return cmp.Or(s.drain(ctx), companions(), err)
}

func (s *Server) drain(ctx context.Context) error {
	s.mu.Lock()
	for _, f := range s.onShutdown {
		go f()
	}
	if s.open > 0 && s.empty == nil {
		s.empty = make(chan struct{})
	}
	empty := s.empty
	s.mu.Unlock()
	if empty == nil {
		return nil
	}
	s.each((*conn).evict)
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// RegisterOnShutdown adds a function for Shutdown to start.
func (s *Server) RegisterOnShutdown(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onShutdown = append(s.onShutdown, f)
}

// SetKeepAlivesEnabled turns connection reuse on or off.
func (s *Server) SetKeepAlivesEnabled(on bool) {
	if s.noKeepAlive.Store(!on); !on {
		s.each((*conn).evict)
	}
}
