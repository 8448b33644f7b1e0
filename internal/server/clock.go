package server

import "time"

// A phase is what a connection is waiting for.
type phase uint8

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

// A clock keeps a connection's read deadline. It is guarded by conn.mu.
type clock struct {
	phase    phase
	killed   bool
	deadline time.Time
}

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

// await enters a waiting phase that may last for timeout.
func (c *conn) await(p phase, timeout time.Duration) {
	deadline := after(timeout)
	c.mu.Lock()
	if p == phaseHead && c.phase == phaseNew && c.svc.firstByteTimeout > 0 {
		deadline = c.deadline // a first head is timed from the accept, as in net/http
	}
	c.phase = p
	c.setDeadline(c.withGrace(deadline))
	c.mu.Unlock()
}

// activate enters the phase that Shutdown waits for.
func (c *conn) activate(deadline time.Time) {
	c.mu.Lock()
	c.phase = phaseActive
	c.setDeadline(deadline)
	c.mu.Unlock()
}

// evict hurries a connection that waits for a request, if that is now called for.
func (c *conn) evict() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase < phaseActive {
		c.setDeadline(c.withGrace(c.deadline))
	}
}

// withGrace shortens the deadline of a waiting phase if the server wants it over.
func (c *conn) withGrace(deadline time.Time) time.Time {
	s := c.svc.server
	if s.keepsAlive() || c.phase != phaseIdle && !s.Stopping() {
		return deadline
	}
	grace := after([...]time.Duration{phaseNew: newGrace, phaseIdle: idleGrace, phaseHead: headGrace}[c.phase])
	if deadline.IsZero() || grace.Before(deadline) {
		return grace
	}
	return deadline
}

func (c *conn) setDeadline(t time.Time) {
	if t != (time.Time{}) || c.deadline != (time.Time{}) { //nolint:staticcheck // cheaper than IsZero, and errs towards setting
		c.deadline = t
		_ = c.io.SetReadDeadline(t) // on a closed connection, the read fails
	}
}

func (c *conn) readDeadline() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deadline
}
