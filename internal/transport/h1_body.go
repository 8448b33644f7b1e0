package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

var inputs = sync.Pool{New: func() any { return new([wire.InputSize]byte) }}

// h1Body reads a response's content from its connection, which it holds until the
// content ends or it is closed.
type h1Body struct {
	conn     *conn
	upload   *h1Upload
	ctx      context.Context
	deadline time.Time
	trace    *httptrace.ClientTrace

	closed atomic.Bool
	over   atomic.Bool // somebody has taken it upon them to let the connection go

	mu         sync.Mutex // held through a read
	in         wire.Input
	buffer     *[wire.InputSize]byte
	decoder    h1.Body
	untilClose bool
	reusable   bool
	err        error
}

func newH1Body(c *conn, call *Call, u *h1Upload, reusable bool) *h1Body {
	r := &call.Reply
	b := &h1Body{conn: c, upload: u, ctx: call.ctx, deadline: call.Deadline, trace: call.trace, reusable: reusable}
	b.buffer = inputs.Get().(*[wire.InputSize]byte)
	b.in = wire.NewInput(append(b.buffer[:0], call.in.Unread()...))
	if b.untilClose = r.ContentLength < 0 && !r.Chunked; b.untilClose {
		b.decoder.Reset(math.MaxInt64)
	} else {
		b.decoder.Reset(r.ContentLength)
	}
	return b
}

func (b *h1Body) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.read(p)
}

func (b *h1Body) read(p []byte) (int, error) {
	if b.err != nil || len(p) == 0 {
		return 0, b.err
	}
	var from io.Reader = b.conn.io
	if b.untilClose {
		from = (*endMarker)(b.conn)
	}
	n, err := b.in.ReadBody(&b.decoder, from, p)
	switch {
	case err == nil && !b.decoder.Done():
		return n, nil
	case err == nil:
		b.err = io.EOF
	case err == errCleanEnd: //nolint:errorlint // it is never wrapped
		b.err = b.explain(io.EOF) // on some connections, our own close looks the same
	default:
		b.err = b.explain(err)
	}
	b.end(b.err == io.EOF && b.reusable && b.in.Empty())
	return n, b.err
}

// explain prefers the reason why the connection was closed to the news that it was.
func (b *h1Body) explain(err error) error {
	if b.closed.Load() {
		return http.ErrBodyReadAfterClose
	}
	if cause := b.conn.origin.t.interruption(b.ctx, b.deadline); cause != nil {
		return cause
	}
	if b.upload != nil {
		if cause := b.upload.bodyErr.Load(); cause != nil {
			return *cause
		}
	}
	return err
}

// end lets the connection go. b.mu is held.
func (b *h1Body) end(reusable bool) {
	if b.over.Swap(true) {
		reusable = false // cut is closing it
	}
	b.conn.finish(reusable, b.upload, b.trace)
	inputs.Put(b.buffer)
	b.buffer, b.in = nil, wire.Input{}
}

func (b *h1Body) Trailer() *message.Head {
	if !b.decoder.Done() {
		return new(message.Head)
	}
	return &b.decoder.Trailer
}

func (b *h1Body) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	if !b.mu.TryLock() {
		b.cut()
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	if b.err == nil && b.reusable && !b.over.Load() && b.decoder.Direct() <= message.MaxDiscard {
		defer time.AfterFunc(settleTime, b.cut).Stop()
		scratch := uploadBuffers.Get().(*uploadBuffer)
		for left := message.MaxDiscard; left >= 0 && b.err == nil; {
			n, _ := b.read(scratch[:]) // kept in b.err
			left -= n
		}
		uploadBuffers.Put(scratch)
	}
	if b.err == nil {
		b.err = http.ErrBodyReadAfterClose
		b.end(false)
	}
	return nil
}

// cut ends a read, unless the connection has been let go.
func (b *h1Body) cut() {
	if !b.over.Swap(true) {
		b.conn.close()
	}
}

// An endMarker reads a connection whose clean close ends the content. Anything else
// that ends it, such as a TLS record cut short, stays an error.
type endMarker conn

var errCleanEnd = errors.New("end of the connection")

func (m *endMarker) Read(p []byte) (int, error) {
	n, err := m.io.Read(p)
	if err == io.EOF {
		err = errCleanEnd
	}
	return n, err
}

// A tunnel is a connection that has stopped speaking HTTP.
type tunnel struct {
	io.Reader
	conn   *conn
	upload *h1Upload
}

func newTunnel(c *conn, read []byte, u *h1Upload) *tunnel {
	return &tunnel{io.MultiReader(bytes.NewReader(bytes.Clone(read)), c.io), c, u}
}

func (t *tunnel) Write(p []byte) (int, error) { return t.conn.io.Write(p) }
func (t *tunnel) Trailer() *message.Head      { return new(message.Head) }

// CloseWrite lets a proxy pass a half-close on.
func (t *tunnel) CloseWrite() error {
	if half, ok := t.conn.public.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return http.ErrNotSupported
}

func (t *tunnel) Close() error {
	t.conn.closeGently()
	if t.upload != nil {
		t.upload.source.close()
	}
	return nil
}
