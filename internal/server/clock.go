package server

import (
	"sync/atomic"
	"time"
)

// A phase is what a connection is waiting for.
type phase uint32

const (
	phaseNew      phase = iota // a handshake, or the first byte of its first request
	phaseIdle                  // the first byte of a later request
	phaseHead                  // the rest of a head
	phaseActive                // nothing: a request is being served
	phaseReleased              // hijacked
)

// When connections are no longer kept alive, those that wait for a request get
// this much longer. An idle one's may be on the wire already; a new one's client
// has just asked for it, and would not expect to need a retry.
const (
	idleGrace = 20 * time.Millisecond
	newGrace  = time.Second
	headGrace = 5 * time.Second
)

// A clock keeps a connection's read deadline. It is guarded by conn.mu, except
// that the phase changes without the lock while no deadline is involved.
type clock struct {
	current  atomic.Uint32 // a phase
	timed    atomic.Bool   // there is a deadline, or evict may be setting one
	killed   bool
	deadline time.Time
}

func (c *clock) phase() phase { return phase(c.current.Load()) }

func after(d time.Duration) time.Time {
	if d <= 0 {
		return time.Time{}
	}
	return time.Now().Add(d)
}

// startClock sets the deadline for a new connection's first move.
func (c *conn) startClock() {
	if c.tls != nil {
		c.await(phaseNew, c.svc.handshakeTimeout)
	} else {
		c.await(phaseNew, c.svc.firstByteTimeout)
	}
}

// await enters a phase that may last for timeout.
func (c *conn) await(p phase, timeout time.Duration) {
	// This stores the phase and then looks at the flags; evict is called after a
	// flag is set and then looks at the phase. One of the two sees the other.
	was := c.phase()
	if was != p {
		c.current.Store(uint32(p))
	}
	if timeout <= 0 && !c.timed.Load() && (p == phaseActive || c.svc.server.keepsAlive()) {
		return
	}
	deadline := after(timeout)
	c.mu.Lock()
	if p == phaseHead && was == phaseNew && c.svc.firstByteTimeout > 0 {
		deadline = c.deadline // a first head is timed from the accept, as in net/http
	}
	c.setDeadline(c.withGrace(deadline))
	c.mu.Unlock()
}

// enter is await for a caller that holds c.mu.
func (c *conn) enter(p phase, deadline time.Time) {
	c.current.Store(uint32(p))
	c.setDeadline(c.withGrace(deadline))
}

// evict hurries a connection that waits for a request, if that is now called for.
func (c *conn) evict() {
	if h := c.h2.Load(); h != nil {
		go h.shutDown() // the caller may be a hook, called under h's lock
		return
	}
	if t := c.tenant(); t != nil && c.svc.server.Stopping() {
		t.Drain()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timed.Store(true)
	if deadline := c.withGrace(c.deadline); !deadline.Equal(c.deadline) {
		c.setDeadline(deadline)
	}
}

// withGrace shortens the deadline of a waiting phase if the server wants it over.
func (c *conn) withGrace(deadline time.Time) time.Time {
	s, p := c.svc.server, c.phase()
	if p >= phaseActive || s.keepsAlive() || p != phaseIdle && !s.Stopping() {
		return deadline
	}
	grace := after([...]time.Duration{phaseNew: newGrace, phaseIdle: idleGrace, phaseHead: headGrace}[p])
	if deadline.IsZero() || grace.Before(deadline) {
		return grace
	}
	return deadline
}

func (c *conn) setDeadline(t time.Time) {
	timed := !t.IsZero()
	if c.timed.Load() != timed {
		c.timed.Store(timed)
	}
	if timed || !c.deadline.IsZero() {
		c.deadline = t
		_ = c.io.SetReadDeadline(t) // on a closed connection, the read fails
	}
}

func (c *conn) readDeadline() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deadline
}
