package websocket

import (
	"context"
	"sync/atomic"
	"time"
)

// An attendant reads for a program that has stopped, or has never begun, so that pings and
// close frames are answered. While the program reads on, a read costs it one atomic load.
type attendant struct {
	timer *time.Timer // for checkOnReader
	state atomic.Uint32
	sent  bool // its goroutine has the read turn or waits for it; guarded by Conn.mu
}

// The states of an attendant.
const (
	resting   = iota // until a read ends
	timing           // its timer is set
	readAgain        // and a read has ended since
)

// attendAfter is how long the program must have stayed away. Until then it can reply to a
// message although the peer's close frame is next.
const attendAfter = 250 * time.Millisecond

// readerLeft is called when the read turn has been given up between messages.
func (a *attendant) readerLeft() {
	for {
		state := a.state.Load()
		if state == readAgain {
			return
		}
		if a.state.CompareAndSwap(state, state+1) {
			if state == resting {
				a.timer.Reset(attendAfter)
			}
			return
		}
	}
}

func (c *Conn) checkOnReader() {
	// This rests and then looks at the turn; a reader gives the turn and then looks at the
	// state. One of the two sees the other.
	switch was := c.attendant.state.Swap(resting); {
	case c.in.turn.isHeld():
	case was == readAgain:
		c.attendant.readerLeft()
	default:
		c.attend()
	}
}

// attend has control frames dealt with, from when nobody is reading until a message begins.
func (c *Conn) attend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attendant.sent || c.closed.Load() {
		return
	}
	c.attendant.sent = true
	go func() {
		if c.in.turn.take(context.Background(), c.done) == nil {
			_ = c.awaitMessage() // a failure has closed the connection
			defer c.endRead()
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.attendant.sent = false
	}()
}
