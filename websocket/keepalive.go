package websocket

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ramjet/ramjet/internal/ws"
)

// A keeper watches over a connection, by its one timer. It is guarded by Conn.mu.
type keeper struct {
	interval time.Duration
	started  bool      // the first tick has come
	pinged   bool      // at the last tick
	writes   uint32    // output.writes at the last tick
	endAt    time.Time // once the connection is closing

	attending bool
	pings     uint64
	awaited   map[uint64]chan struct{}
}

// attendAfter is when a connection that the program has not read is read for it.
const attendAfter = 50 * time.Millisecond

func (c *Conn) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(attendAfter, c.tick)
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
	ping, attend, dead := c.examine()
	if dead != nil {
		_ = c.abort(dead)
		return
	}
	if ping {
		c.sendControl(ws.Ping, nil)
	}
	if attend {
		c.attend()
	}
}

func (c *Conn) examine() (ping, attend bool, dead error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := &c.keeper
	switch {
	case c.closed.Load():
		return false, false, nil
	case !k.endAt.IsZero():
		if time.Until(k.endAt) > 0 {
			return false, false, nil // endWithin has set the timer again
		}
		return false, false, errNoCloseFrame
	case k.interval > 0:
		c.timer.Reset(k.interval)
	}
	if !k.started {
		k.started = true
		return false, !c.in.asked.Load(), nil
	}
	writes, heard := c.out.writes.Load(), c.in.heard.Swap(false)
	writing := writes%2 == 1
	switch {
	case writing && writes == k.writes:
		return false, false, errStalled
	// Silence proves nothing if nobody was listening, or the ping may be stuck behind output.
	case k.pinged && !heard && c.in.waiting.Load() && !writing && k.writes%2 == 0:
		return false, false, errSilent
	}
	k.writes, k.pinged = writes, !heard && (c.in.waiting.Load() || len(c.in.turn.held) == 0)
	return k.pinged, true, nil
}

// attend has control frames dealt with, from when nobody is reading until a message begins.
func (c *Conn) attend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keeper.attending || c.closed.Load() {
		return
	}
	if c.ending.Load() == nil && len(c.keeper.awaited) == 0 && len(c.in.turn.held) > 0 {
		return // the next tick is soon enough, should the reader leave
	}
	c.keeper.attending = true
	go func() {
		if c.in.turn.take(context.Background(), c.done) == nil {
			_ = c.awaitMessage() // a failure has closed the connection
			defer c.endRead()
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.keeper.attending = false
	}()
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
