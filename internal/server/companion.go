package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// A Paired is a listener with a server of another transport beside it. Serve runs the
// two as one.
type Paired struct {
	net.Listener

	// AltSvc is put in every response on the listener.
	AltSvc string

	// New returns the other server.
	New func(Settings) Companion
}

// Settings are what a Companion takes over from the server.
type Settings struct {
	HTTP    *http.Server
	TLS     *tls.Config
	Logger  *slog.Logger
	Context context.Context // the base of each request's

	// HeadTimeout bounds a request's head, if it is positive.
	HeadTimeout time.Duration

	// Count adds to the server's Stats.
	Count func(requests, errors uint64)
}

// A Companion is the server beside a Paired listener.
type Companion interface {
	Serve() error
	Shutdown(context.Context) error
	Close() error
}

// accompany runs the companion of p, while accept runs. If either fails, both end.
func (v *service) accompany(p *Paired, l *listener, accept func() error) error {
	s := v.server
	v.altSvc = p.AltSvc
	other := p.New(Settings{v.HTTP, v.TLS, v.Logger, v.ctx, v.headTimeout, func(requests, errors uint64) {
		s.counters[0].requests.Add(requests)
		s.counters[0].errors.Add(errors)
	}})
	s.mu.Lock()
	s.companions = append(s.companions, other)
	s.mu.Unlock()
	failed := make(chan error, 1)
	go func() {
		if err := other.Serve(); !errors.Is(err, http.ErrServerClosed) && !s.Stopping() {
			failed <- err
			_ = l.close() // which ends accept
		}
	}()
	err := accept()
	if s.Stopping() {
		return err
	}
	select {
	case err = <-failed: // looked at first, since closing the other can make it fail too
	default:
	}
	_ = other.Close() // there is an error to report already
	return err
}

// eachCompanion starts f for every companion, and returns a function that waits for them.
// No more can be added once the listeners have stopped.
func (s *Server) eachCompanion(f func(Companion) error) (wait func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	errs := make([]error, len(s.companions))
	var all sync.WaitGroup
	for i, c := range s.companions {
		all.Go(func() { errs[i] = f(c) })
	}
	return func() error {
		all.Wait()
		return cmp.Or(errs...)
	}
}
