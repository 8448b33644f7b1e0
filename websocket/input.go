package websocket

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/ws"
)

// A buffer is borrowed for as long as it has bytes to read or write.
type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// An idleBuffer is what a connection waits with if it cannot wait without one. It holds any
// control frame.
type idleBuffer [512]byte

// input is the frames that the peer sends. It belongs to the holder of its turn.
type input struct {
	turn     turn
	poller   exchange.Poller // nil unless the socket is one
	receiver ws.Receiver
	limit    int64

	unread   []byte
	borrowed *buffer
	idle     *idleBuffer

	frame ws.Header // of the data frame being read; Length and Key are for what is left
	msg   incoming

	heard   atomic.Bool // bytes have come since the last tick
	waiting atomic.Bool // for more
}

// beginRead takes the read turn for a call of the program's.
func (c *Conn) beginRead(ctx context.Context) error {
	err := c.in.turn.take(ctx, c.done)
	switch {
	case c.closed.Load():
		if err == nil {
			c.in.turn.give()
		}
		return c.ended()
	case err != nil:
		return cmp.Or(c.err(), err)
	}
	c.in.turn.watch(ctx)
	return nil
}

func (c *Conn) endRead() {
	in := &c.in
	if in.turn.unwatch() {
		_ = c.socket.SetReadDeadline(time.Time{}) // on a closed connection, the read fails
	}
	in.giveBack()
	between := !in.msg.open
	if in.turn.give(); between && !c.closed.Load() {
		c.attendant.readerLeft()
	}
}

func (c *Conn) interruptRead(cause error) {
	if c.socket.SetReadDeadline(time.Unix(1, 0)) != nil {
		_ = c.abort(cause)
	}
}

// giveBack returns the borrowed buffer if it is empty.
func (in *input) giveBack() {
	if in.borrowed != nil && len(in.unread) == 0 {
		buffers.Put(in.borrowed)
		in.borrowed, in.unread = nil, nil
	}
}

var errInterrupted = errors.New("websocket: the read was interrupted")

// fill reads at least a byte. What is unread is less than a control frame.
func (c *Conn) fill() error {
	in := &c.in
	for {
		var space []byte
		if in.poller != nil {
			if in.borrowed == nil {
				in.borrowed = buffers.Get().(*buffer)
			}
			space = in.borrowed[:]
		} else {
			if in.idle == nil {
				in.idle = new(idleBuffer)
			}
			space = in.idle[:]
		}
		kept := copy(space, in.unread)
		n, err := c.receive(space[kept:])
		if in.unread = space[:kept+n]; n > 0 || err != nil {
			return err
		}
		in.giveBack()
		in.await()
	}
}

func (in *input) await() {
	if in.poller != nil {
		in.waiting.Store(true)
		in.poller.AwaitInput()
		in.waiting.Store(false)
	}
}

// receive reads from the socket. If it gets neither bytes nor an error, the caller must await.
func (c *Conn) receive(p []byte) (n int, err error) {
	in := &c.in
	if in.poller != nil {
		n, err = in.poller.TryRead(p)
	} else {
		in.waiting.Store(true)
		n, err = c.socket.Read(p)
		in.waiting.Store(false)
	}
	switch {
	case n > 0: // an error will come again
		if !in.heard.Load() {
			in.heard.Store(true)
		}
	case errors.Is(err, os.ErrDeadlineExceeded) && !c.closed.Load():
		return 0, errInterrupted
	case err != nil:
		return 0, c.abort(err)
	}
	return n, nil
}

// nextFrame deals with control frames until it has the header of a data frame.
func (c *Conn) nextFrame() error {
	in := &c.in
	for {
		if c.closed.Load() {
			return c.ended()
		}
		h, size, fault := in.receiver.Next(in.unread)
		switch {
		case fault != nil:
			return c.fail(fault)
		case size == 0:
			if err := c.fill(); err != nil {
				return err
			}
		case !h.Opcode.IsControl():
			in.frame, in.unread = h, in.unread[size:]
			return nil
		default:
			payload := in.unread[size:][:h.Length]
			in.unread = in.unread[size+len(payload):]
			ws.Mask(payload, payload, h.Key)
			if err := c.control(h.Opcode, payload); err != nil {
				return err
			}
		}
	}
}

func (c *Conn) fail(fault *ws.Fault) error {
	c.in.unread = nil
	return c.finish(fault.Code, fault.Reason, false)
}

func (c *Conn) control(opcode ws.Opcode, payload []byte) error {
	switch opcode {
	case ws.Ping:
		c.sendControl(ws.Pong, payload)
	case ws.Pong:
		c.ponged(payload)
	default:
		code, reason, fault := ws.ParseClose(payload)
		if fault != nil {
			return c.fail(fault)
		}
		return c.finish(code, reason, true)
	}
	return nil
}

// atEnd reports whether the message's frames have all been read.
func (in *input) atEnd() bool { return in.frame.Length == 0 && in.frame.Final }

// readPayload reads the message as it was sent, without waiting for more than a byte. It
// returns 0 only at the end, or with an error.
func (c *Conn) readPayload(p []byte) (n int, err error) {
	in := &c.in
	for in.frame.Length == 0 {
		if in.frame.Final {
			return 0, nil
		}
		if err := c.nextFrame(); err != nil {
			return 0, err
		}
	}
	p = p[:min(int64(len(p)), in.frame.Length)]
	for len(in.unread) == 0 && n == 0 && err == nil {
		if len(p) < len(idleBuffer{}) {
			err = c.fill()
		} else if n, err = c.receive(p); n == 0 && err == nil {
			in.giveBack()
			in.await()
		}
	}
	source := p[:n]
	if n == 0 {
		n = min(len(p), len(in.unread))
		source, in.unread = in.unread[:n], in.unread[n:]
	}
	if in.frame.Length -= int64(n); in.frame.Masked {
		in.frame.Key = ws.Mask(p, source, in.frame.Key)
	} else {
		copy(p, source)
	}
	return n, err
}
