// Package exchange is the seam between a connection and a handler: one request
// and its response, whatever the protocol. It holds the rules that do not depend
// on the wire format, and presents an exchange as net/http's types on demand.
package exchange

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/message"
)

// A Stream is a protocol's side of an exchange.
//
// The methods that read, those that write, and the rest form three groups. Calls
// within the first two never overlap, but any others may. None comes after
// Exchange.Finish has returned.
type Stream interface {
	// ReadBody reads the request's content, first asking for it if the client
	// waits to be asked. After io.EOF, Trailer has the trailer fields.
	ReadBody(p []byte) (int, error)
	Trailer() *message.Head

	// WriteInterim sends a 1xx response at once.
	WriteInterim(status int, h *message.Header) error

	// WriteHead starts the response with content, which is all of it if whole.
	// Neither it nor WriteBody need send anything before Flush. Both drop
	// content that answers HEAD.
	WriteHead(r *message.Response, content []byte, whole bool) error
	WriteBody(p []byte) error

	// SendFile writes content straight from a regular file. A stream that
	// cannot do so returns 0 and no error.
	SendFile(file *io.LimitedReader) (int64, error)
	Flush() error
	Hijack() (net.Conn, *bufio.ReadWriter, error)

	// CloseBody says that the handler wants no more of the body.
	CloseBody()

	// InterruptBody makes a ReadBody that is waiting return.
	InterruptBody()
	SetReadDeadline(t time.Time) error
	SetWriteDeadline(t time.Time) error

	// Watch asks for ctx to be cancelled when the client goes away. If it has
	// gone already, Watch reports so and does nothing.
	Watch(ctx *Context) (gone bool)

	// Conn describes the connection.
	Conn() *Conn
}

// A Conn is what handlers can learn about a connection. It is not changed once
// a Stream has returned it.
type Conn struct {
	Context    context.Context
	RemoteAddr string
	TLS        *tls.ConnectionState
	Logger     *slog.Logger
}

// An Exchange is one request and its response. It belongs to the handler's
// goroutine and is reused afterwards, so whatever a handler can keep (Context,
// Body, Writer) is a separate object that Finish cuts loose.
type Exchange struct {
	Request  message.Request
	Response message.Response // Status is 0 until the response has begun
	Trailer  message.Header   // of the response, after Finish

	// FullDuplex says that the handler may read the body after it has begun to
	// write. Otherwise HTTP/1 may first discard the rest of the body.
	FullDuplex bool

	stream  Stream
	written int64
	pending []byte // content not yet given to the stream
	state   state

	ctx    *Context
	body   *Body
	writer *Writer
}

type state uint8

const (
	headSent state = 1 << iota
	overrun
	aborted
	hijacked
)

// Init ties e to its stream.
func (e *Exchange) Init(s Stream) {
	e.stream = s
	e.Response.Length = -1
}

// Conn describes the connection.
func (e *Exchange) Conn() *Conn { return e.stream.Conn() }

// Context returns the request's context.
func (e *Exchange) Context() context.Context {
	if e.ctx == nil {
		e.ctx = new(Context).init(e.stream)
	}
	return e.ctx
}

// Abort gives the response up: it will end so that the client cannot take it for
// whole.
func (e *Exchange) Abort() { e.state |= aborted }

// Aborted reports whether Abort was called.
func (e *Exchange) Aborted() bool { return e.state&aborted != 0 }

// Finish ends the handler's part. It gives the stream what remains of the
// response, unless that was aborted, and cuts loose what the handler may hold.
func (e *Exchange) Finish() error {
	if e.writer != nil {
		e.writer.finish()
	}
	if e.ctx != nil {
		e.ctx.finish()
	}
	if e.body != nil {
		e.body.finish()
	}
	if e.state&(aborted|hijacked) != 0 || e.state&headSent != 0 && len(e.pending) == 0 {
		return nil
	}
	if e.Response.Status == 0 {
		e.WriteHeader(http.StatusOK)
	}
	return e.drain(true)
}

// Reset readies a finished exchange for the stream's next request.
func (e *Exchange) Reset() {
	e.Request.Reset()
	e.Response.Header.Reset()
	e.Response.Status, e.Response.Length, e.Response.Type = 0, -1, ""
	e.FullDuplex, e.written, e.pending, e.state = false, 0, e.pending[:0], 0
	if e.ctx != nil || e.body != nil {
		e.Trailer.Reset()
		e.ctx, e.body, e.writer = nil, nil, nil
	}
}
