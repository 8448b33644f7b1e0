package server

import (
	"net"
	"sync"

	"github.com/ramjet/ramjet/internal/engine"
	"github.com/ramjet/ramjet/internal/exchange"
)

// A lease is a hijacked connection that the server still counts, and waits for.
type lease struct {
	net.Conn
	c       *conn
	tenant  exchange.Tenant // guarded by c.mu
	closing sync.Once
}

// A polledLease is one on the event loop.
type polledLease struct{ *lease }

// Let implements exchange.Landlord.
func (s *h1Stream) Let() func(exchange.Tenant) {
	l := &lease{Conn: s.io, c: s.conn}
	s.offered.Store(l)
	return l.moveIn
}

// take makes l the connection's, which has been hijacked.
func (l *lease) take() net.Conn {
	l.c.mu.Lock()
	defer l.c.mu.Unlock()
	if l.c.lease = l; l.c.onLoop {
		return polledLease{l}
	}
	return l
}

func (l *lease) moveIn(t exchange.Tenant) {
	c := l.c
	c.mu.Lock()
	l.tenant = t
	killed := c.killed
	c.mu.Unlock()
	if killed {
		t.Kill()
	} else if c.svc.server.Stopping() {
		t.Drain()
	}
}

// tenant returns the connection's, or nil.
func (c *conn) tenant() exchange.Tenant {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lease == nil {
		return nil
	}
	return c.lease.tenant
}

// Close never waits, as it might to send TLS's close_notify. It also ends the context of
// the request, if its handler is still running.
func (l *lease) Close() (err error) {
	l.closing.Do(func() {
		c := l.c
		err = c.socket().Close()
		c.svc.server.remove(c)
		c.mu.Lock()
		ctx := c.ctx
		c.ctx, c.leaseEnded = nil, true
		c.mu.Unlock()
		if ctx != nil {
			ctx.Cancel()
		}
	})
	return err
}

// CloseWrite ends the output, where the connection allows that.
func (l *lease) CloseWrite() error {
	l.c.closeWrite()
	return nil
}

func (l polledLease) TryRead(p []byte) (int, error) {
	l.c.engine.SetIdle(true)
	n, err := l.Read(p)
	l.c.engine.SetIdle(false)
	if err == engine.ErrIdle { //nolint:errorlint // crypto/tls does not wrap it
		err = nil
	}
	return n, err
}

func (l polledLease) AwaitInput() { l.c.engine.AwaitInput() }
