package websocket

import (
	"crypto/rand"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/ws"
)

// output is the frames that are sent.
type output struct {
	turn turn // held for a whole message of the program's

	mu          sync.Mutex // held to write a frame; guards the next two
	fragmenting bool       // only control frames may come between this message's
	closeSent   bool

	// writes is odd during a write to the socket, and grows with each.
	writes atomic.Uint32

	queue queue
}

// A queue is frames that must not keep their sender waiting. Whoever writes next sends them
// first, and a goroutine is started in case nobody does.
type queue struct {
	any atomic.Bool

	mu        sync.Mutex
	control   []byte
	lastPong  int      // where in control the newest pong starts, if that is its last frame
	messages  [][]byte // from Groups
	size      int      // of messages, and of those being written
	closing   []byte   // the close frame, which is last
	closed    bool     // nothing more may be added
	flushing  bool
	shortened chan struct{} // closed when size next falls; nil if nobody waits for that
}

// maxControl bounds the control frames in a queue. Past it a pong replaces the one before,
// as RFC 6455, 5.5.3, allows.
const maxControl = 4 << 10

func (c *Conn) header(opcode ws.Opcode, final, compressed bool) ws.Header {
	h := ws.Header{Opcode: opcode, Final: final, Compressed: compressed, Masked: c.isClient}
	if h.Masked {
		var key [4]byte
		rand.Read(key[:])
		h.Key = binary.LittleEndian.Uint32(key[:])
	}
	return h
}

// sendControl queues a control frame.
func (c *Conn) sendControl(opcode ws.Opcode, payload []byte) {
	h, q := c.header(opcode, true, false), &c.out.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return
	case opcode == ws.Close:
		q.closing, q.closed = ws.AppendFrame(nil, h, payload), true
	case opcode == ws.Ping: // one for each caller that waits
		q.control = ws.AppendFrame(q.control, h, payload)
		q.lastPong = len(q.control)
	default:
		if len(q.control) > maxControl {
			q.control = q.control[:q.lastPong]
		}
		q.lastPong = len(q.control)
		q.control = ws.AppendFrame(q.control, h, payload)
	}
	c.flushSoon()
}

// flushSoon is called with the queue's lock, when it has grown.
func (c *Conn) flushSoon() {
	q := &c.out.queue
	if q.any.Store(true); !q.flushing {
		q.flushing = true
		go c.flushAll()
	}
}

func (c *Conn) flushAll() {
	for q, more := &c.out.queue, true; more; {
		c.out.mu.Lock()
		_ = c.writeQueued() // a failure has closed the connection
		q.mu.Lock()
		more = q.any.Load() && !c.out.fragmenting || len(q.control) > 0 || q.closing != nil
		q.flushing = more
		q.mu.Unlock()
		c.out.mu.Unlock()
	}
}

// flush sends what is queued.
func (c *Conn) flush() {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	_ = c.writeQueued() // a failure has closed the connection
}

// writeQueued sends what is queued and may go now. c.out.mu is held.
func (c *Conn) writeQueued() error {
	q := &c.out.queue
	q.mu.Lock()
	control, closing := q.control, q.closing
	q.control, q.lastPong, q.closing = nil, 0, nil
	var messages [][]byte
	if !c.out.fragmenting {
		messages, q.messages = q.messages, nil
	} else if closing != nil {
		q.messages = nil // the message that they wait for will never end
	}
	q.any.Store(len(q.messages) > 0)
	q.mu.Unlock()

	c.out.closeSent = c.out.closeSent || closing != nil
	if len(messages) == 1 && control == nil && closing == nil {
		defer q.shorten(messages)
		return c.send(messages[0])
	}
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	batch, from := append(buf[:0], control...), 0
	for i, frame := range messages {
		if len(batch)+len(frame) <= len(buf) {
			batch = append(batch, frame...)
			continue
		}
		if err := c.send(batch, frame); err != nil {
			return err
		}
		q.shorten(messages[from : i+1])
		batch, from = buf[:0], i+1
	}
	defer q.shorten(messages[from:])
	return c.send(append(batch, closing...))
}

// queuedSize is what a frame counts for in a queue.
func queuedSize(frame []byte) int { return len(frame) + 32 }

func (q *queue) shorten(written [][]byte) {
	if len(written) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, frame := range written {
		q.size -= queuedSize(frame)
	}
	q.announce()
}

func (q *queue) announce() {
	if q.shortened != nil {
		close(q.shortened)
		q.shortened = nil
	}
}

// discard empties the queue for good.
func (q *queue) discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.control, q.lastPong, q.messages, q.closing, q.closed = nil, 0, nil, nil, true
	q.any.Store(false)
	q.announce()
}

// maxWrite is the most that is written at once, so that progress can be seen.
const maxWrite = 64 << 10

// send writes to the socket. c.out.mu is held.
func (c *Conn) send(parts ...[]byte) error {
	for _, p := range parts {
		for len(p) > 0 {
			c.out.writes.Add(1)
			n, err := c.socket.Write(p[:min(len(p), maxWrite)])
			if c.out.writes.Add(1); err != nil {
				return c.writeFailed(err)
			}
			p = p[n:]
		}
	}
	return nil
}

const lastWordsTime = 50 * time.Millisecond

// writeFailed leaves a reader a moment to find the close frame that the peer may have sent
// before it went, which says more.
func (c *Conn) writeFailed(err error) error {
	if !c.closed.Load() {
		c.attend()
		timer := time.NewTimer(lastWordsTime)
		defer timer.Stop()
		select {
		case <-c.done:
		case <-timer.C:
		}
	}
	return c.abort(err)
}

// writeFrame sends a data frame.
func (c *Conn) writeFrame(h ws.Header, payload []byte) error {
	out := &c.out
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.queue.any.Load() {
		if err := c.writeQueued(); err != nil {
			return err
		}
	}
	if out.closeSent || c.closed.Load() {
		return c.err()
	}
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	h.Length = int64(len(payload))
	for piece := h.Append(buf[:0]); ; piece = buf[:0] {
		space := buf[len(piece):min(len(buf), len(piece)+len(payload))]
		if h.Masked {
			h.Key = ws.Mask(space, payload[:len(space)], h.Key)
		} else {
			copy(space, payload)
		}
		if err := c.send(buf[:len(piece)+len(space)]); err != nil {
			return err
		}
		if payload = payload[len(space):]; len(payload) == 0 || !h.Masked {
			break
		}
	}
	if err := c.send(payload); err != nil {
		return err
	}
	if out.fragmenting = !h.Final; h.Final && h.Opcode == ws.Continuation && out.queue.any.Load() {
		return c.writeQueued()
	}
	return nil
}
