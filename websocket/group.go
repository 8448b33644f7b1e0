package websocket

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/ws"
)

// A Group is a set of connections to broadcast to. Its zero value is empty and ready, and it
// is safe for concurrent use. A connection leaves it when it closes.
type Group struct {
	// MaxQueuedBytes bounds the messages that wait for one connection, though one of any
	// size may. 0 means 1 MiB. It must not change once the group is in use.
	MaxQueuedBytes int

	sending sync.Mutex // gives all the members one order of messages
	targets []*Conn    // guarded by sending

	mu      sync.Mutex
	members map[*Conn]struct{}
}

// Add adds c, unless it is a member or has closed.
func (g *Group) Add(c *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() || slices.Contains(c.groups, g) {
		return
	}
	c.groups = append(c.groups, g)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members == nil {
		g.members = map[*Conn]struct{}{}
	}
	g.members[c] = struct{}{}
}

// Remove removes c. What has been broadcast to it is still sent.
func (g *Group) Remove(c *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groups = slices.DeleteFunc(c.groups, func(other *Group) bool { return other == g })
	g.forget(c)
}

func (g *Group) forget(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.members, c)
}

// Len returns the number of members.
func (g *Group) Len() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.members)
}

// patience is how long a broadcast waits for full queues to drain.
const patience = 100 * time.Millisecond

// Broadcast queues a message for every member. It is framed and compressed once, and p is
// not kept. Members get messages in the order in which they were broadcast or written.
//
// A member whose queue is full has 100 ms to take half of it, which lets healthy ones ride
// out a burst. Otherwise it is closed with StatusTryAgainLater, so none ever misses a message
// unawares. The only errors are an unknown type, and a text that is not UTF-8.
func (g *Group) Broadcast(typ MessageType, p []byte) error {
	if err := checkMessage(typ, p); err != nil {
		return err
	}
	g.sending.Lock()
	defer g.sending.Unlock()
	g.mu.Lock()
	for c := range g.members {
		g.targets = append(g.targets, c)
	}
	g.mu.Unlock()
	defer func() { g.targets = slices.Delete(g.targets, 0, len(g.targets)) }()

	m, limit := encoded{typ: typ, plain: p}, cmp.Or(max(g.MaxQueuedBytes, 0), 1<<20)
	var full []*Conn
	for _, c := range g.targets {
		if c.enqueue(m.frameFor(c), limit) != nil {
			full = append(full, c)
		}
	}
	if full == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, c := range full {
		if !c.enqueueWithin(ctx, m.frameFor(c), limit/2) {
			g.Remove(c)
			if c.beginClose(StatusTryAgainLater, "too slow to keep up") {
				c.out.queue.dropMessages() // only now, so that no message can follow the gap
			}
		}
	}
	return nil
}

// enqueue adds a frame, or returns a channel that is closed when there may be room.
func (c *Conn) enqueue(frame []byte, limit int) <-chan struct{} {
	q := &c.out.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
	case q.size > 0 && q.size+queuedSize(frame) > limit:
		if q.shortened == nil {
			q.shortened = make(chan struct{})
		}
		return q.shortened
	default:
		q.messages, q.size = append(q.messages, frame), q.size+queuedSize(frame)
		c.flushSoon()
	}
	return nil
}

func (c *Conn) enqueueWithin(ctx context.Context, frame []byte, limit int) bool {
	for {
		shortened := c.enqueue(frame, limit)
		if shortened == nil {
			return true
		}
		select {
		case <-shortened:
		case <-ctx.Done():
			return c.enqueue(frame, limit) == nil
		}
	}
}

func (q *queue) dropMessages() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.messages = nil
}

// encoded is a message, and its frame for each kind of connection that has needed one.
type encoded struct {
	typ      MessageType
	plain    []byte
	payloads [ws.MaxWindowBits + 1][]byte
	frames   [ws.MaxWindowBits + 1][]byte
}

func (m *encoded) frameFor(c *Conn) []byte {
	bits := c.deflate.WindowBits
	if len(m.plain) < minDeflate {
		bits = 0
	}
	if m.frames[bits] != nil && !c.isClient {
		return m.frames[bits]
	}
	if m.payloads[0] = m.plain; bits != 0 && m.payloads[bits] == nil {
		d := newDeflater(bits)
		m.payloads[bits] = slices.Clone(d.finish(m.plain))
		d.release()
	}
	payload := m.payloads[bits]
	frame := ws.AppendFrame(make([]byte, 0, ws.MaxHeader+len(payload)), c.header(ws.Opcode(m.typ), true, bits != 0), payload)
	if !c.isClient { // a client's each have a mask of their own
		m.frames[bits] = frame
	}
	return frame
}
