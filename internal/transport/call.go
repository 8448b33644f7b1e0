package transport

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

// A Route is what requests must have in common to share a connection.
type Route struct {
	Host, Port string // Host is ASCII, in lower case, without brackets
	Proxy      string // a URL; empty if the request names none
	Secure     bool
	OnlyHTTP1  bool // for an upgrade
}

func (r Route) address() string { return net.JoinHostPort(r.Host, r.Port) }

// A Call is a request and the start of its response. It is reused, so the caller
// copies what it needs from Reply and Content before Release.
type Call struct {
	Route    Route
	Request  message.Outgoing
	Trailer  http.Header // read once the body has ended
	Deadline time.Time   // besides the context's; it covers the response's body

	// AwaitContinue holds the body back until the server asks for it.
	AwaitContinue bool
	// HasKey says that the request has an idempotency key.
	HasKey bool
	// Close keeps the connection from being used again.
	Close bool

	Reply message.Reply
	TLS   *tls.ConnectionState

	// Either Body is set, or the response is over and Content is all of its content.
	Body    Body
	Content []byte

	ctx      context.Context
	trace    *httptrace.ClientTrace
	source   *source
	getBody  func() (io.ReadCloser, error)
	refusals int

	in  wire.Input
	out []byte
}

// A Body is a response's content. Close may be called at any time, and again.
type Body interface {
	io.ReadCloser

	// Trailer returns the trailer fields, once Read has returned io.EOF.
	Trailer() *message.Head
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// NewCall returns an empty Call.
func NewCall() *Call { return calls.Get().(*Call) }

// Bounds on what a pooled Call keeps.
const (
	maxKeptBuffer = 2 * maxInlineBody
	maxKeptFields = 256
)

// Release gives c back. Body lives on.
func (c *Call) Release() {
	c.Request.Header.Reset()
	c.in.Reset()
	lines, fields, in, out := c.Request.Header.Lines, c.Reply.Fields[:0], c.in, c.out[:0]
	*c = Call{}
	if cap(out) <= maxKeptBuffer && cap(fields) <= maxKeptFields && cap(lines) <= maxKeptFields {
		c.Request.Header.Lines, c.Reply.Fields, c.in, c.out = lines, fields, in, out
	}
	calls.Put(c)
}

// SetBody gives the request its content, whose length may be -1 for unknown. getBody,
// if not nil, makes it anew.
func (c *Call) SetBody(body io.Reader, length int64, getBody func() (io.ReadCloser, error)) {
	c.source, c.getBody = &source{r: body, length: length, records: getBody == nil}, getBody
}

// maxInlineBody is the largest body that is read whole and sent with the head, if it
// is in memory. Any other could block the caller beyond the reach of its context.
const maxInlineBody = 32 << 10

func (c *Call) inlineBody() bool {
	return c.getBody != nil && c.Request.Length > 0 && c.Request.Length <= maxInlineBody && !c.AwaitContinue && len(c.Trailer) == 0 &&
		inMemory(c.source.r)
}

// rewind readies the request for another attempt, if that is possible.
func (c *Call) rewind() bool {
	if c.source == nil || c.source.rewind() {
		return true
	}
	if c.getBody == nil {
		return false
	}
	body, err := c.getBody()
	if err != nil {
		return false
	}
	c.source.close()
	c.SetBody(body, c.source.length, c.getBody)
	return true
}

// idempotent reports whether the request may be sent again without the caller's
// say. Like net/http, it does not trust servers with PUT and DELETE.
func (c *Call) idempotent() bool {
	switch c.Request.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return c.HasKey
}

// A Phase is a part of a request's life. The values are those of client.Phase.
type Phase string

// The phases that the transport has a part in.
const (
	PhaseRequest  Phase = "request"
	PhaseWait     Phase = "wait"
	PhaseDial     Phase = "dial"
	PhaseProxy    Phase = "proxy"
	PhaseTLS      Phase = "tls"
	PhaseSend     Phase = "send"
	PhaseResponse Phase = "response"
)

// An Error is a failure to get a response.
type Error struct {
	Phase Phase
	Sent  bool // the server may have acted on the request
	Err   error
	retry retry
}

// A retry says when a failed attempt may be followed by another.
type retry uint8

const (
	retryNever       retry = iota
	retryAlways            // a pooled connection was found dead before anything was sent
	retryUnprocessed       // the server has said that it did not look at the request
	retryIdempotent        // a pooled connection died without a byte of response
)

func (c *Call) traceConn(l lease) {
	if c.trace != nil && c.trace.GotConn != nil {
		info := httptrace.GotConnInfo{Conn: l.conn.public, Reused: l.reused, WasIdle: l.idleSince != 0}
		if info.WasIdle {
			info.IdleTime = now() - l.idleSince
		}
		c.trace.GotConn(info)
	}
}

func (c *Call) traceHead(hostField string) {
	if c.trace == nil {
		return
	}
	if wrote := c.trace.WroteHeaderField; wrote != nil {
		wrote(hostField, []string{c.Request.Authority})
		for _, line := range c.Request.Header.Lines {
			wrote(line.Name, []string{line.Value})
		}
	}
	if c.trace.WroteHeaders != nil {
		c.trace.WroteHeaders()
	}
}

func traceWrote(trace *httptrace.ClientTrace, err error) {
	if trace != nil && trace.WroteRequest != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{Err: err})
	}
}

func (c *Call) traceFirstByte() {
	if c.trace != nil && c.trace.GotFirstResponseByte != nil {
		c.trace.GotFirstResponseByte()
	}
}

func (c *Call) traceInterim(r *message.Reply) error {
	if c.trace == nil {
		return nil
	}
	if r.Status == http.StatusContinue && c.trace.Got100Continue != nil {
		c.trace.Got100Continue()
	}
	if c.trace.Got1xxResponse == nil {
		return nil
	}
	return c.trace.Got1xxResponse(r.Status, textproto.MIMEHeader(r.Map()))
}
