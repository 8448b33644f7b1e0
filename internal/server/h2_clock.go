package server

import (
	"os"
	"time"

	"github.com/ramjet/ramjet/internal/h2"
)

// An h2Clock has one timer for all the deadlines of a connection and its streams.
// The timer is only ever brought forward, and when it fires every deadline is
// looked at. A zero time is no deadline. It is guarded by h2Conn.mu.
type h2Clock struct {
	timer   *time.Timer
	timerAt time.Time

	lastTick  time.Time // up to which the core knows that time has passed
	lastFrame time.Time
	pingedAt  time.Time

	headBy, idleBy, drainBy time.Time

	orderly bool // the close is not for an error
}

func (c *h2Conn) startClock() {
	now := time.Now()
	c.lastTick, c.lastFrame = now, now
	c.headBy = c.schedule(now, c.svc.headTimeout)
	c.idleBy = c.schedule(now, c.svc.idleTimeout)
	c.schedule(now, c.settings.SendPingTimeout)
}

// schedule returns the deadline for a time-out, which the timer will not miss.
func (c *h2Conn) schedule(now time.Time, timeout time.Duration) time.Time {
	if timeout <= 0 {
		return time.Time{}
	}
	deadline := now.Add(timeout)
	c.fireBy(deadline)
	return deadline
}

func (c *h2Conn) fireBy(t time.Time) {
	switch {
	case t.IsZero() || c.stage >= h2Closing || !c.timerAt.IsZero() && !t.Before(c.timerAt):
		return
	case c.timer == nil:
		c.timer = time.AfterFunc(time.Until(t), c.onTimer)
	default:
		c.timer.Reset(time.Until(t))
	}
	c.timerAt = t
}

// passed reports whether a deadline has, and if not keeps the timer running for it.
func (c *h2Conn) passed(deadline, now time.Time) bool {
	if deadline.After(now) {
		c.fireBy(deadline)
		return false
	}
	return !deadline.IsZero()
}

func (c *h2Conn) onTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timerAt = time.Time{}
	now := time.Now()
	for s := range c.core.Streams() {
		s.Owner.checkDeadlines(now)
	}
	if c.passed(c.headBy, now) {
		c.fail(&h2.Error{Code: h2.ProtocolError, Reason: "header_timeout"})
	}
	if c.active == 0 && c.passed(c.idleBy, now) || c.passed(c.drainBy, now) {
		c.drain()
	}
	if c.settings.SendPingTimeout > 0 && c.stage < h2Closing {
		c.checkHealth(now)
	}
	c.kick()
}

func (c *h2Conn) checkHealth(now time.Time) {
	if !c.pingedAt.After(c.lastFrame) {
		if !c.passed(c.lastFrame.Add(c.settings.SendPingTimeout), now) {
			return
		}
		c.pingedAt = now
		c.core.Ping("liveness")
	}
	// If it is answered, the next is due before this one would have expired.
	c.schedule(now, c.settings.SendPingTimeout)
	if c.passed(c.pingedAt.Add(c.settings.PingTimeout), now) {
		c.fail(&h2.Error{Code: h2.NoError, Reason: "ping_timeout"})
	}
}

func (s *h2Stream) checkDeadlines(now time.Time) {
	if s.c.passed(s.readBy, now) {
		s.readBy, s.readExpired = time.Time{}, true
		s.changed.Broadcast()
	}
	switch {
	case !s.c.passed(s.writeBy, now):
	case s.handled:
		s.reset(h2.NoError, nil)
	default:
		s.reset(h2.InternalError, os.ErrDeadlineExceeded)
	}
}

// SetReadDeadline implements exchange.Stream.
func (s *h2Stream) SetReadDeadline(t time.Time) error {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.readBy, s.readExpired = t, false
	s.checkDeadlines(time.Now())
	s.c.kick()
	return nil
}

// SetWriteDeadline implements exchange.Stream.
func (s *h2Stream) SetWriteDeadline(t time.Time) error {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.writeBy = t
	s.checkDeadlines(time.Now())
	s.c.kick()
	return nil
}
