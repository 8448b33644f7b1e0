package server

import (
	"net/http"
	"runtime"
	"sync"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/wire"
)

// An h2Conn serves HTTP/2. Three jobs share it, and none waits for another:
//
//   - The holder of the engine's turn reads frames and queues new streams. It runs
//     no handler and makes no write until it has given the turn up.
//   - Any number of goroutines in work run the queued handlers, in line. Before
//     each, if anything else is due, they ask the engine for a standby.
//   - One of those at a time, having no handler to run, writes the output.
//
// Handlers themselves never touch the socket, so a reset or a deadline always
// frees them.
type h2Conn struct {
	*conn
	settings *h2Settings

	// These belong to the holder of the turn.
	in    wire.Input
	event h2.Event[*h2Stream]

	mu          sync.Mutex // guards what follows, and the streams' shared state
	core        h2.Conn[*h2Stream]
	stage       h2Stage
	first, last *h2Stream // the queue of streams whose handlers have yet to start
	active      int       // streams whose handlers have yet to return
	held        int       // streams that count against the limit: see vacate
	headBytes   int       // of the active streams
	accepted    int
	unconfirmed int64   // output that the client is not known to have read
	output      *[]byte // the pool's box for the core's buffer; nil if that is not borrowed
	writing     bool
	woke        bool // Resume has woken a handler since the last write
	h2Clock
}

// An h2Stage is how far a connection is on its way to closing.
type h2Stage uint8

const (
	h2Serving  h2Stage = iota
	h2Warned           // the first GOAWAY is out, and a PING behind it
	h2Draining         // the second too, so no new stream is accepted
	h2Closing          // no stream is left; the last output is being written
	h2Shut             // and has been; input is discarded until the peer closes
	h2Closed           // the socket is closed, and handlers may still be running
	h2Gone
)

// startH2 turns c over to HTTP/2. read is the input that has been read so far.
func (c *conn) startH2(read []byte) {
	h := &h2Conn{conn: c, settings: &c.svc.h2}
	h.in = wire.NewInput(append(make([]byte, 0, wire.InputSize), read...))
	h.core.Init(h.settings.core)
	c.await(phaseActive, 0) // h keeps its own time
	c.report(http.StateActive)
	c.report(http.StateIdle)

	h.mu.Lock()
	c.h2.Store(h)
	h.startClock()
	if c.info.TLS != nil && !h.settings.adequate(c.info.TLS) {
		h.fail(&h2.Error{Code: h2.InadequateSecurity, Reason: "inadequate_tls"})
	} else if c.svc.server.Stopping() {
		h.warn()
	}
	h.mu.Unlock()
	h.read()
}

// due reports whether work has something to do. c.mu is held.
func (c *h2Conn) due() bool {
	return c.runnable() || !c.writing && (c.core.Pending() > 0 || c.stage == h2Closing)
}

// runnable reports whether the first queued stream can be dealt with. One that has
// been reset makes no output, so it always can.
func (c *h2Conn) runnable() bool {
	return c.first != nil && (c.first.err != nil || !c.core.Congested())
}

// kick makes sure that what is due gets done, by another goroutine. c.mu is held.
func (c *h2Conn) kick() {
	if c.due() {
		c.engine.Standby()
	}
}

// work runs handlers and writes output until neither is due. The responses to all
// the requests of one read thus leave in one write.
func (c *h2Conn) work() {
	c.mu.Lock()
	for c.due() {
		if !c.runnable() {
			c.write()
			continue
		}
		s := c.first
		c.first, s.next = s.next, nil
		// A whole request is served even if its sender did not stay for the answer.
		if s.started = s.err == nil || s.err == errDisconnected && s.bodyEnded; !s.started { //nolint:errorlint // never wrapped
			s.closeBody()
			s.end()
			continue
		}
		c.kick()
		c.mu.Unlock()
		s.serve()
		c.mu.Lock()
	}
	if c.active == 0 && c.core.Pending() == 0 {
		putOutput(c.output, c.core.TakeOutput(nil)) // an idle connection keeps no buffer
		c.output = nil
	}
	gone := c.stage == h2Closed && c.active == 0
	if gone {
		c.stage = h2Gone
	}
	c.mu.Unlock()
	if gone {
		c.close()
	}
}

var outputBuffers = sync.Pool{New: func() any { return new([]byte) }}

// maxKeptH2Output bounds a pooled output buffer.
const maxKeptH2Output = 256 << 10

// borrowOutput has the core collect its output in a pooled buffer, and returns what
// it has collected so far. c.mu is held.
func (c *h2Conn) borrowOutput() []byte {
	c.output = outputBuffers.Get().(*[]byte)
	return c.core.TakeOutput(*c.output)
}

// putOutput pools buf in box, unless it did not come from there.
func putOutput(box *[]byte, buf []byte) {
	if box == nil {
		return
	}
	if *box = nil; cap(buf) <= maxKeptH2Output {
		*box = buf
	}
	outputBuffers.Put(box)
}

// write sends the output, or if there is none ends it. c.mu is held, but is
// released meanwhile.
func (c *h2Conn) write() {
	if c.core.Pending() == 0 {
		c.shut()
		return
	}
	if c.stage >= h2Shut {
		c.core.TakeOutput(nil) // acknowledgements, too late to send
		return
	}
	box := c.output
	out := c.borrowOutput()
	woke := c.woke
	c.writing, c.woke = true, false
	c.unconfirmed += int64(len(out))
	c.kick()
	c.mu.Unlock()

	err := wire.WriteSteadily(c.io, out, c.settings.WriteByteTimeout)
	if woke {
		runtime.Gosched() // lets an urgent handler come back with more before the next round
	}

	c.mu.Lock()
	c.writing = false
	if err != nil {
		c.abandon(h2Shut)
		c.core.TakeOutput(nil)
		_ = c.socket().Close() // the reader notices
	}
	c.resume()
	putOutput(box, out)
}

// resume queues content that was waiting, and wakes its handlers. c.mu is held.
func (c *h2Conn) resume() {
	c.core.Resume()
	for s := c.core.Sent(); s != nil; s = c.core.Sent() {
		s.Owner.vacate()
		s.Owner.changed.Broadcast()
		c.woke = true
	}
}
