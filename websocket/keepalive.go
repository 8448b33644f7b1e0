package websocket

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ramjet/ramjet/internal/ws"
)

// A keeper watches over a connection, by Conn.timer. It is guarded by Conn.mu.
type keeper struct {
	interval time.Duration
	pinged   bool      // at the last tick
	writes   uint32    // output.writes at the last tick
	endAt    time.Time // once the connection is closing

	pings   uint64
	awaited map[uint64]chan struct{}
}

func (c *Conn) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(c.keeper.interval, c.tick)
	c.attendant.state.Store(timing)
	c.attendant.timer = time.AfterFunc(attendAfter, c.checkOnReader)
}

// endWithin has the socket closed after d, at the latest.
func (c *Conn) endWithin(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := time.Now().Add(d); !c.closed.Load() && (c.keeper.endAt.IsZero() || at.Before(c.keeper.endAt)) {
		c.keeper.endAt = at
		c.timer.Reset(d)
	}
}

var (
	errSilent  = errors.New("the peer has not answered a ping")
	errStalled = errors.New("the peer has stopped reading")
)

func (c *Conn) tick() {
	if ping, dead := c.examine(); dead != nil {
		_ = c.abort(dead)
	} else if ping {
		c.sendControl(ws.Ping, nil)
	}
}

func (c *Conn) examine() (ping bool, dead error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := &c.keeper
	switch {
	case c.closed.Load():
		return false, nil
	case !k.endAt.IsZero():
		if time.Until(k.endAt) > 0 {
			return false, nil // endWithin has set the timer again
		}
		return false, errNoCloseFrame
	}
	c.timer.Reset(k.interval)
	writes, heard := c.out.writes.Load(), c.in.heard.Swap(false)
	writing := writes%2 == 1
	switch {
	case writing && writes == k.writes:
		return false, errStalled
	// Silence proves nothing if nobody was listening, or the ping may be stuck behind output.
	case k.pinged && !heard && c.in.waiting.Load() && !writing && k.writes%2 == 0:
		return false, errSilent
	}
	k.writes, k.pinged = writes, !heard && (c.in.waiting.Load() || !c.in.turn.isHeld())
	return k.pinged, nil
}

// Ping sends a ping and waits for the peer's answer, which cannot be seen while a message
// before it is unread.
func (c *Conn) Ping(ctx context.Context) error {
	if err := c.err(); err != nil {
		return err
	}
	answered := make(chan struct{})
	c.mu.Lock()
	k := &c.keeper
	if k.pings++; k.awaited == nil {
		k.awaited = map[uint64]chan struct{}{}
	}
	id := k.pings
	k.awaited[id] = answered
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(k.awaited, id)
	}()
	c.sendControl(ws.Ping, strconv.AppendUint(nil, id, 10))
	c.attend()
	select {
	case <-answered:
		return nil
	case <-c.done:
		return c.err()
	case <-ctx.Done():
		return cmp.Or(c.err(), ctx.Err())
	}
}

// ponged releases earlier pings too, since a peer may answer only the latest.
func (c *Conn) ponged(payload []byte) {
	latest, err := strconv.ParseUint(string(payload), 10, 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, answered := range c.keeper.awaited {
		if err == nil && id <= latest && latest <= c.keeper.pings {
			close(answered)
			delete(c.keeper.awaited, id)
		}
	}
}
