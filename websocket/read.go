package websocket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/ramjet/ramjet/internal/ws"
)

// An incoming is the message whose first header has been read.
type incoming struct {
	serial   uint64 // how many there have been
	typ      MessageType
	open     bool // it has not been read to its end
	claimed  bool // the program has been given it
	size     int64
	text     ws.UTF8
	inflater *inflater // nil unless it is compressed and claimed
	deflated bool
	window   []byte // the end of the earlier ones, if the peer refers to that
}

var errTooBig = &ws.Fault{Code: ws.TooBig, Reason: "the message is too large"}

// Read returns the next message, which is the caller's to keep.
//
// If ctx ends before a message has begun, Read returns the error of ctx and the connection
// can still be used. If it ends in the middle of one, the connection is closed. Any other
// error is a [*CloseError].
func (c *Conn) Read(ctx context.Context) (MessageType, []byte, error) {
	return c.AppendRead(ctx, nil)
}

// AppendRead is like Read, but appends the message to buf. With the last result cut to
// length 0 for buf, it need not allocate.
func (c *Conn) AppendRead(ctx context.Context, buf []byte) (MessageType, []byte, error) {
	if err := c.beginRead(ctx); err != nil {
		return 0, buf, err
	}
	defer c.endRead()
	if err := c.claimMessage(); err != nil {
		return 0, buf, c.explain(ctx, err)
	}
	in, start := &c.in, len(buf)
	for in.msg.open {
		if len(buf) == cap(buf) && (in.msg.deflated || !in.atEnd()) {
			buf = slices.Grow(buf, in.growth())
		}
		n, err := c.readMessage(buf[len(buf):cap(buf)])
		if buf = buf[:len(buf)+n]; err != nil {
			return 0, buf[:start], c.explain(ctx, err)
		}
	}
	return in.msg.typ, buf, nil
}

// growth returns the room to make for more of a message. A length that the peer has
// declared is believed only in proportion to what it has sent.
func (in *input) growth() int {
	size := in.msg.size
	wanted := max(size, 256)
	switch {
	case in.msg.deflated:
		wanted = max(wanted, 3*min(in.frame.Length, 1<<20))
	case in.frame.Final:
		wanted = in.frame.Length
	default:
		wanted = max(wanted, in.frame.Length)
	}
	return int(min(wanted, max(3*size, int64(len(buffer{}))), 1<<30))
}

// explain turns an interruption into the error of ctx.
func (c *Conn) explain(ctx context.Context, err error) error {
	if !errors.Is(err, errInterrupted) {
		return err
	}
	if err = cmp.Or(ctx.Err(), err); c.in.msg.open {
		return c.abort(err)
	}
	return err
}

// Reader is like Read, but returns as soon as the message has begun. ctx also governs the
// reader. The next call of either drops what has not been read of it.
func (c *Conn) Reader(ctx context.Context) (MessageType, io.Reader, error) {
	if err := c.beginRead(ctx); err != nil {
		return 0, nil, err
	}
	defer c.endRead()
	if err := c.claimMessage(); err != nil {
		return 0, nil, c.explain(ctx, err)
	}
	return c.in.msg.typ, &messageReader{c: c, ctx: ctx, serial: c.in.msg.serial}, nil
}

type messageReader struct {
	c      *Conn
	ctx    context.Context
	serial uint64
	ended  bool
}

var errPassed = errors.New("websocket: the message was dropped to read the next")

func (r *messageReader) Read(p []byte) (n int, err error) {
	c := r.c
	if r.ended {
		return 0, io.EOF
	}
	if err := c.beginRead(r.ctx); err != nil {
		return 0, err
	}
	defer c.endRead()
	switch msg := &c.in.msg; {
	case msg.serial != r.serial || !msg.open:
		return 0, cmp.Or(c.err(), errPassed)
	case len(p) == 0:
		return 0, nil
	}
	for n == 0 && c.in.msg.open {
		if n, err = c.readMessage(p); err != nil {
			return 0, c.explain(r.ctx, err)
		}
	}
	if r.ended = !c.in.msg.open; r.ended {
		return n, io.EOF
	}
	return n, nil
}

// awaitMessage returns when a message has begun and not ended.
func (c *Conn) awaitMessage() error {
	in := &c.in
	if in.msg.open {
		return nil
	}
	if err := c.nextFrame(); err != nil {
		return err
	}
	in.msg = incoming{serial: in.msg.serial + 1, typ: MessageType(in.frame.Opcode), open: true, deflated: in.frame.Compressed, window: in.msg.window}
	return nil
}

// claimMessage returns when a message that the program has not seen has begun.
func (c *Conn) claimMessage() error {
	msg := &c.in.msg
	for msg.open && msg.claimed {
		// It is inflated all the same, since later messages may refer to it.
		scratch := buffers.Get().(*buffer)
		_, err := c.readMessage(scratch[:])
		if buffers.Put(scratch); err != nil {
			return err
		}
	}
	if err := c.awaitMessage(); err != nil {
		return err
	}
	if msg.claimed = true; msg.deflated {
		msg.inflater = newInflater(c)
	}
	return nil
}

// discardMessage drops a message, or the rest of one, when no more are wanted.
func (c *Conn) discardMessage() error {
	if err := c.awaitMessage(); err != nil {
		return err
	}
	scratch := buffers.Get().(*buffer)
	defer buffers.Put(scratch)
	for c.in.msg.open = false; !c.in.atEnd(); {
		if _, err := c.readPayload(scratch[:]); err != nil {
			return err
		}
	}
	return nil
}

// readMessage reads and checks some of the open message, or finds its end. p is empty only
// if that is known to have come.
func (c *Conn) readMessage(p []byte) (n int, err error) {
	in, msg := &c.in, &c.in.msg
	var ended bool
	switch {
	case msg.deflated:
		n, ended, err = msg.inflater.read(p)
	case in.frame.Length > in.limit-msg.size:
		return 0, c.fail(errTooBig)
	default:
		n, err = c.readPayload(p)
		ended = in.atEnd()
	}
	msg.size += int64(n)
	switch {
	case err != nil:
		return 0, err
	case msg.size > in.limit:
		return 0, c.fail(errTooBig)
	case msg.typ == MessageText && (!msg.text.Feed(p[:n]) || ended && !msg.text.Complete()):
		return 0, c.fail(ws.ErrNotUTF8)
	}
	if msg.open = !ended; ended && msg.deflated {
		msg.inflater.release()
		msg.inflater = nil
	}
	return n, nil
}
