package transport

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/wire"
)

const (
	// maxStreams bounds the requests on one connection, whatever its server allows.
	maxStreams = 1000

	// farewellTime bounds the writing of a connection's last frames.
	farewellTime = time.Second

	h2InputSize     = 32 << 10
	maxKeptH2Output = 256 << 10
)

var (
	errPingTimeout = fmt.Errorf("http2: the server did not answer a PING: %w", os.ErrDeadlineExceeded)
	errConnClosed  = errors.New("http2: the connection was closed")
)

// An h2Conn is the HTTP/2 side of a conn. One goroutine reads it and one writes it,
// so callers never touch the socket and can always be cancelled.
type h2Conn struct {
	conn *conn
	wake chan struct{} // for the writer

	// These belong to the reader.
	in       wire.Input
	event    h2.Event[*h2Stream]
	lastTick time.Time

	mu       sync.Mutex // guards what follows, and the streams' shared state
	core     h2.Conn[*h2Stream]
	streams  int
	draining error // why no stream may be opened
	ended    bool  // no stream is left, and the writer is to close

	// What the pool has been told, and the leases that it has yet to get back.
	limit   int
	retired bool
	freed   int
}

// greetH2 exchanges prefaces. The server's is awaited, so that its limit on streams
// is known, and so that a server which speaks something else is a failure to connect.
func (c *conn) greetH2() error {
	cfg := &c.origin.t.cfg
	h := &h2Conn{conn: c, wake: make(chan struct{}, 1), in: wire.NewInput(make([]byte, 0, h2InputSize)), lastTick: time.Now()}
	h.core.Init(h2.NewConfig(&cfg.HTTP2, cfg.MaxHeadBytes, true))
	// A net.Pipe would block this write for as long as the server's is not read.
	wrote := make(chan error, 1)
	preface := h.core.TakeOutput(nil)
	go func() {
		_, err := c.io.Write(preface)
		wrote <- err
	}()
	for h.core.MidBlock() {
		n, fault := h.core.Next(h.in.Unread(), &h.event)
		if fault != nil {
			return fmt.Errorf("the server does not speak HTTP/2: %w", fault)
		}
		if h.in.Consume(n); n == 0 {
			if err := h.in.Fill(c.io); err != nil {
				return fmt.Errorf("the server sent no HTTP/2 preface: %w", err)
			}
		}
	}
	h.limit = h.peerLimit()
	c.h2, c.limit = h, h.limit
	return <-wrote
}

// peerLimit is at least 1: if a server allows none, its refusal ends the waiting.
func (h *h2Conn) peerLimit() int { return int(min(max(h.core.PeerMaxStreams, 1), maxStreams)) }

func (h *h2Conn) start() {
	if t := h.conn.origin.t; !t.Go(h.write) || !t.Go(h.read) {
		h.fail(ErrClosed)
	}
}

// unlock releases h.mu after a change. The pool hears of that first, so that a caller
// who has seen a stream end finds its place free.
func (h *h2Conn) unlock() {
	if limit, retired := h.peerLimit(), h.draining != nil; h.freed > 0 || limit != h.limit || retired != h.retired {
		if h.conn.origin.update(h.conn, h.freed, limit, retired) {
			h.sayGoodbye()
		}
		h.freed, h.limit, h.retired = 0, limit, retired
	}
	due := h.core.Pending() > 0 || h.ended
	h.mu.Unlock()
	if due {
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
}

func (h *h2Conn) write() {
	var out []byte
	for range h.wake {
		h.mu.Lock()
		if h.streams > 1 {
			// Callers that are about to run can then share this write.
			h.mu.Unlock()
			runtime.Gosched()
			h.mu.Lock()
		}
		out = h.core.TakeOutput(out)
		ended := h.ended
		h.resume()
		h.unlock()
		if err := wire.WriteSteadily(h.conn.io, out, h.conn.origin.t.cfg.HTTP2.WriteByteTimeout); err != nil {
			// What the server sent before it closed is still worth reading.
			time.AfterFunc(settleTime, func() { h.fail(err) })
			return
		}
		if ended {
			_ = h.conn.io.Close()
			h.conn.close()
			return
		}
		if cap(out) > maxKeptH2Output {
			out = nil
		}
	}
}

// resume queues content that was waiting, and wakes its senders. h.mu is held.
func (h *h2Conn) resume() {
	h.core.Resume()
	for s := h.core.Sent(); s != nil; s = h.core.Sent() {
		s.Owner.changed.Broadcast()
		s.Owner.settle()
	}
}

// read reads frames until the connection ends. A silence is answered with a PING.
func (h *h2Conn) read() {
	cfg := &h.conn.origin.t.cfg.HTTP2
	pinged := false
	for h.receive() {
		if wait := cfg.SendPingTimeout; wait > 0 {
			if pinged {
				wait = cfg.PingTimeout
			}
			_ = h.conn.io.SetReadDeadline(time.Now().Add(wait)) // on a closed connection, the read fails
		}
		switch err := h.in.Fill(h.conn.io); {
		case err == nil:
			pinged = false
		case err == io.EOF:
			h.fail(io.ErrUnexpectedEOF)
			return
		case !errors.Is(err, os.ErrDeadlineExceeded):
			h.fail(err)
			return
		case pinged:
			h.fail(errPingTimeout)
			return
		default:
			pinged = true
			h.mu.Lock()
			h.core.Ping("liveness")
			h.unlock()
		}
	}
}

// receive handles the whole frames in the input, and reports whether to go on.
func (h *h2Conn) receive() bool {
	at := time.Now()
	h.mu.Lock()
	h.lastTick = at.Add(-h.core.Elapse(at.Sub(h.lastTick)))
	for !h.ended {
		n, fault := h.core.Next(h.in.Unread(), &h.event)
		if fault != nil {
			h.countError(fault)
			h.core.GoAway(fault.Code, fault.Reason)
			h.end(fault, false)
		}
		if n == 0 {
			break
		}
		h.in.Consume(n)
		h.onEvent(&h.event)
	}
	h.event = h2.Event[*h2Stream]{}
	h.resume()
	ended := h.ended
	h.unlock()
	return !ended
}

func (h *h2Conn) onEvent(e *h2.Event[*h2Stream]) {
	switch e.Kind {
	case h2.Headers:
		e.Stream.Owner.onHead(e)
	case h2.Data:
		e.Stream.Owner.onData(e.Data, e.End)
	case h2.Trailers:
		s := e.Stream.Owner
		s.trailer, h.core.Head = h.core.Head, s.trailer
		s.onData(nil, true)
	case h2.Reset:
		if !e.Err.Remote {
			h.countError(e.Err)
		}
		retry := retryNever
		if e.Err.Remote && e.Err.Code == h2.RefusedStream {
			retry = retryUnprocessed // RFC 9113, 8.7
		}
		e.Stream.Owner.onEnd(e.Err, retry)
	case h2.GoAway:
		h.draining = fmt.Errorf("the server is closing the connection: %w", e.Err)
		for s := range h.core.Streams() {
			if s.ID > e.ID {
				h.core.Drop(s)
				s.Owner.onEnd(h.draining, retryUnprocessed)
			}
		}
	case h2.None, h2.PingAck:
	}
}

func (h *h2Conn) countError(err *h2.Error) {
	if count := h.conn.origin.t.cfg.HTTP2.CountError; count != nil {
		count(err.Reason)
	}
}

// end fails every stream and has the writer close. h.mu is held.
func (h *h2Conn) end(err error, lost bool) {
	if h.ended {
		return
	}
	if h.draining != nil {
		err = fmt.Errorf("%w: %w", h.draining, err)
	}
	h.ended, h.draining = true, err
	time.AfterFunc(farewellTime, h.conn.close)
	retry := retryNever
	if lost {
		retry = retryIdempotent
	}
	for s := range h.core.Streams() {
		h.core.Drop(s)
		s.Owner.onEnd(err, retry)
	}
}

// fail ends a connection that is broken. h.mu is not held.
func (h *h2Conn) fail(err error) {
	h.conn.close()
	h.mu.Lock()
	h.end(err, true)
	h.unlock()
}

// goAway ends a connection that has no request. h.mu is not held.
func (h *h2Conn) goAway() {
	h.mu.Lock()
	h.sayGoodbye()
	h.unlock()
}

// sayGoodbye is goAway with h.mu held.
func (h *h2Conn) sayGoodbye() {
	if !h.ended {
		h.core.GoAway(h2.NoError, "")
		h.end(errConnClosed, false)
	}
}
