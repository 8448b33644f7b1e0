package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/engine"
)

// After a passing failure to accept, such as running out of descriptors, the
// wait doubles from the first of these to the second.
const (
	minAcceptDelay = 5 * time.Millisecond
	maxAcceptDelay = time.Second
)

// Serve accepts connections until ln fails or the server stops, and closes ln.
func (s *Server) Serve(ln net.Listener, cfg Config) error {
	paired, isPaired := ln.(*Paired)
	if isPaired {
		ln = paired.Listener
	}
	l := &listener{Listener: ln}
	closeNow := sync.OnceValue(func() error { return l.Close() })
	l.close = closeNow
	defer func() { _ = closeNow() }()

	var loops *engine.Loops
	if cfg.UseLoop {
		var err error
		if loops, err = engine.NewLoops(); err == nil {
			defer loops.Close()
			if cfg.OwnListener && cfg.HTTP.BaseContext == nil { // which is given the listener, and might close it
				l.Listener = loops.Listener(ln)
			}
		} else if cfg.NeedLoop {
			return fmt.Errorf("ramjet: starting the event loop: %w", err)
		}
	}
	if cfg.OwnListener {
		var leave func()
		if l.Listener, leave = engine.Handover(ln, l.Listener); leave != nil {
			// Accepting goes on meanwhile, and needs the lock that close is called under.
			l.close = sync.OnceValue(func() error {
				go func() { leave(); _ = closeNow() }()
				return nil
			})
		}
	}
	if err := s.addListener(l); err != nil {
		return err
	}
	defer s.removeListener(l)

	base := context.Background()
	if hook := cfg.HTTP.BaseContext; hook != nil {
		if base = hook(ln); base == nil {
			panic("ramjet: BaseContext returned a nil context")
		}
	}
	v := newService(s, cfg, base)
	if isPaired {
		return v.accompany(paired, l, func() error { return v.accept(l, loops) })
	}
	return v.accept(l, loops)
}

func (v *service) accept(ln net.Listener, loops *engine.Loops) error {
	var delay time.Duration
	for {
		nc, err := ln.Accept()
		if err == nil {
			delay = 0
			v.start(nc, loops)
			continue
		}
		if v.server.Stopping() {
			return http.ErrServerClosed
		}
		var passing interface{ Temporary() bool }
		if !errors.As(err, &passing) || !passing.Temporary() {
			return err
		}
		delay = min(max(2*delay, minAcceptDelay), maxAcceptDelay)
		v.Logger.Error("http: Accept error", "error", err, "retrying_in", delay)
		select {
		case <-time.After(delay):
		case <-v.server.Draining():
		}
	}
}

// start must not call a method of a connection that might be a wrapper: one for
// the PROXY protocol, for instance, blocks until its peer has spoken.
func (v *service) start(nc net.Conn, loops *engine.Loops) {
	c := &conn{svc: v}
	if loops != nil {
		if c.engine, c.onLoop = loops.Adopt(nc); c.onLoop {
			nc = c.engine
		}
	}
	if v.TLS != nil {
		nc = tls.Server(nc, v.TLS)
	}
	c.public, c.io = nc, nc
	c.tls, _ = nc.(*tls.Conn)
	if !c.onLoop {
		c.engine = engine.Portable(nc)
		c.io = c.engine
	}

	c.info.Context = v.ctx
	if hook := v.HTTP.ConnContext; hook != nil {
		if c.info.Context = hook(v.ctx, nc); c.info.Context == nil {
			panic("ramjet: ConnContext returned a nil context")
		}
	}
	v.server.add(c)
	c.report(http.StateNew)
	if c.onLoop {
		c.startClock() // Serve is not called until the peer speaks
	}
	c.engine.Start(c)
}
