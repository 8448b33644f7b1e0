package websocket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/ramjet/ramjet/internal/ws"
)

var errNotUTF8 = errors.New("websocket: a text message must be valid UTF-8")

func checkMessage(typ MessageType, p []byte) error {
	switch {
	case typ != MessageText && typ != MessageBinary:
		return fmt.Errorf("websocket: unknown message type %d", typ)
	case typ == MessageText && !utf8.Valid(p):
		return errNotUTF8
	}
	return nil
}

// Write sends a message, and returns when the system has taken all of it. Messages of
// concurrent calls are never mixed.
//
// If ctx ends while another message is being written, Write returns the error of ctx and
// the connection can still be used. If it ends during this one, the connection is closed.
func (c *Conn) Write(ctx context.Context, typ MessageType, p []byte) error {
	if err := c.beginWrite(ctx, typ, p); err != nil {
		return err
	}
	defer c.out.turn.give()
	return c.writeWhole(ctx, typ, p)
}

func (c *Conn) beginWrite(ctx context.Context, typ MessageType, p []byte) error {
	if err := cmp.Or(c.err(), checkMessage(typ, p)); err != nil {
		return err
	}
	if err := c.out.turn.take(ctx, c.done); err != nil {
		return cmp.Or(c.err(), err)
	}
	return nil
}

func (c *Conn) writeWhole(ctx context.Context, typ MessageType, p []byte) error {
	compressed := false
	if c.deflate.WindowBits != 0 && len(p) >= minDeflate {
		d := newDeflater(c.deflate.WindowBits)
		defer d.release()
		if small := d.finish(p); len(small) < len(p) {
			p, compressed = small, true
		}
	}
	return c.writeWithin(ctx, c.header(ws.Opcode(typ), true, compressed), p)
}

func (c *Conn) writeWithin(ctx context.Context, h ws.Header, p []byte) error {
	c.out.turn.watch(ctx)
	defer c.out.turn.unwatch()
	return c.writeFrame(h, p)
}

// Writer begins a message of any length, which ends when the writer is closed. Until then
// no other can be sent. Small writes are gathered into frames of 16 KiB. ctx also governs
// the writer, and any failure of the writer closes the connection.
func (c *Conn) Writer(ctx context.Context, typ MessageType) (io.WriteCloser, error) {
	if err := c.beginWrite(ctx, typ, nil); err != nil {
		return nil, err
	}
	return &messageWriter{c: c, ctx: ctx, typ: typ}, nil
}

const fragmentSize = 16 << 10

type messageWriter struct {
	c        *Conn
	ctx      context.Context
	typ      MessageType
	text     ws.UTF8
	gathered []byte
	deflater *deflater
	begun    bool  // a frame has been sent
	err      error // once the turn has been given up
}

var errWriterClosed = errors.New("websocket: the message has ended")

func (w *messageWriter) Write(p []byte) (int, error) {
	switch {
	case w.err != nil:
		return 0, w.err
	case w.ctx.Err() != nil:
		return 0, w.end(cmp.Or(w.c.err(), w.ctx.Err()))
	case w.typ == MessageText && !w.text.Feed(p):
		return 0, w.end(errNotUTF8)
	case len(w.gathered)+len(p) < fragmentSize:
		w.gathered = append(w.gathered, p...)
		return len(p), nil
	}
	rest := p
	if len(w.gathered) > 0 {
		n := fragmentSize - len(w.gathered)
		w.gathered, rest = append(w.gathered, p[:n]...), p[n:]
		if err := w.fragment(w.gathered, false); err != nil {
			return 0, w.end(err)
		}
		w.gathered = w.gathered[:0]
	}
	if len(rest) < fragmentSize {
		w.gathered = append(w.gathered, rest...)
	} else if err := w.fragment(rest, false); err != nil {
		return 0, w.end(err)
	}
	return len(p), nil
}

func (w *messageWriter) fragment(p []byte, final bool) error {
	c := w.c
	if w.deflater == nil && c.deflate.WindowBits != 0 {
		w.deflater = newDeflater(c.deflate.WindowBits)
	}
	if d := w.deflater; d != nil && final {
		p = d.finish(p)
	} else if d != nil {
		_, _ = d.Write(p) // a Buffer cannot fail
		if p = d.out.Next(d.out.Len()); len(p) == 0 {
			return nil
		}
	}
	h := c.header(ws.Continuation, final, false)
	if !w.begun {
		h.Opcode, h.Compressed, w.begun = ws.Opcode(w.typ), w.deflater != nil, true
	}
	return c.writeWithin(w.ctx, h, p)
}

func (w *messageWriter) Close() error {
	switch {
	case w.err == errWriterClosed: //nolint:errorlint // it is never wrapped
		return nil
	case w.err != nil:
		return w.err
	case w.ctx.Err() != nil:
		return w.end(cmp.Or(w.c.err(), w.ctx.Err()))
	case !w.text.Complete():
		return w.end(errNotUTF8)
	case !w.begun && w.deflater == nil:
		return w.end(w.c.writeWhole(w.ctx, w.typ, w.gathered))
	}
	return w.end(w.fragment(w.gathered, true))
}

// end gives up the turn. A message that has been begun cannot be taken back.
func (w *messageWriter) end(err error) error {
	if w.err = cmp.Or(err, errWriterClosed); err != nil {
		w.c.beginClose(StatusInternalError, "")
	}
	if w.deflater != nil {
		w.deflater.release()
	}
	w.deflater, w.gathered = nil, nil
	w.c.out.turn.give()
	return err
}
