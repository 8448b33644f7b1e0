package engine

import (
	"math"
	"net"
	"time"
)

// An instant is a reading of the monotonic clock: the time since epoch.
type instant = time.Duration

var epoch = time.Now()

func (c *loopConn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

func (c *loopConn) SetReadDeadline(t time.Time) error {
	return c.setDeadline(&c.in, readExpired, t)
}

func (c *loopConn) SetWriteDeadline(t time.Time) error {
	return c.setDeadline(&c.out, writeExpired, t)
}

// setDeadline leaves the timer alone unless it would fire too late. A server
// moves its deadlines forward on every request, and the timer catches up with
// them only when it fires.
func (c *loopConn) setDeadline(d *direction, expired uint32, t time.Time) error {
	c.timerMu.Lock()
	defer c.timerMu.Unlock()
	state := c.state.Load()
	if state&closed != 0 {
		return c.opError("set", net.ErrClosed)
	}
	d.deadline = 0
	if !t.IsZero() {
		left := time.Until(t)
		if left <= 0 {
			c.expire(expired)
			return nil
		}
		now := time.Since(epoch)
		d.deadline = now + min(left, math.MaxInt64-now)
		c.fireBy(d.deadline, now)
	}
	if state&expired != 0 {
		c.state.And(^expired)
	}
	return nil
}

// fireBy makes the timer fire no later than at. c.timerMu is held.
func (c *loopConn) fireBy(at, now instant) {
	switch {
	case c.timerAt != 0 && c.timerAt <= at:
		return
	case c.timer == nil:
		c.timer = time.AfterFunc(at-now, c.timerFired)
	default:
		c.timer.Reset(at - now)
	}
	c.timerAt = at
}

func (c *loopConn) timerFired() {
	c.timerMu.Lock()
	defer c.timerMu.Unlock()
	c.timerAt = 0
	now := time.Since(epoch)
	c.checkDeadline(&c.in, readExpired, now)
	c.checkDeadline(&c.out, writeExpired, now)
}

func (c *loopConn) checkDeadline(d *direction, expired uint32, now instant) {
	switch {
	case d.deadline == 0:
	case d.deadline <= now:
		d.deadline = 0
		c.expire(expired)
	default:
		c.fireBy(d.deadline, now)
	}
}

func (c *loopConn) expire(flag uint32) {
	if c.raise(flag) {
		c.loop.push(task{conn: c})
	}
}

func (c *loopConn) stopTimer() {
	c.timerMu.Lock()
	defer c.timerMu.Unlock()
	c.in.deadline, c.out.deadline = 0, 0
	if c.timer != nil {
		c.timer.Stop()
	}
}
