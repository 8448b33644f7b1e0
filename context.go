package ramjet

import (
	"context"
	"mime/multipart"
	"net/http"
	"sync"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/race"
	"github.com/ramjet/ramjet/internal/route"
)

// A Context is a request and its response.
//
// A Context ends with its handler, and is then reused for another request; under
// the race detector a late use panics instead. It is not safe for concurrent use.
// Everything that it returns may be kept and shared: strings and byte slices are
// valid for ever, and readers and writers fail once the handler has returned.
type Context struct {
	// A Context starts out native, reading and writing the exchange. From the
	// first call of HTTP, and always under another server or inside wrapped
	// middleware, it goes through writer and request instead.
	exchange *exchange.Exchange
	writer   *trackingWriter
	request  *http.Request

	endpoint *endpoint
	match    route.Match[endpoint]
	matched  string // the path that match refers to, when there is no exchange
	allow    string // the path's methods, when the request's is not among them

	filters   []filtering
	ctx       context.Context // from SetContext
	body      *requestBody
	outerForm *multipart.Form // came with the request, so its files are another's to remove
	rendered  error           // the error that has been dealt with
	complete  bool            // the whole response has been written
	ended     bool
}

var contexts = sync.Pool{New: func() any { return new(Context) }}

func newContext() *Context { return contexts.Get().(*Context) }

func (c *Context) release() {
	if c.request != nil || c.body != nil {
		c.removeUploads()
	}
	if race.Enabled {
		c.ended = true
		return
	}
	params, filters := c.match.Params, c.filters[:0]
	*c = Context{}
	c.match.Params, c.filters = params, filters
	contexts.Put(c)
}

// native reports whether c works on the exchange directly. Every method starts
// here or with check.
func (c *Context) native() bool {
	c.check()
	return c.request == nil
}

func (c *Context) check() {
	if race.Enabled && c.ended {
		panic("ramjet: Context used after its handler returned")
	}
}

// Context returns the request's context. It is cancelled when the client goes
// away and when the handler returns.
func (c *Context) Context() context.Context {
	switch {
	case !c.native():
		return c.request.Context()
	case c.ctx != nil:
		return c.ctx
	}
	return c.exchange.Context()
}

// SetContext replaces the request's context, usually by one derived from it.
func (c *Context) SetContext(ctx context.Context) {
	switch {
	case ctx == nil:
		panic("ramjet: nil context")
	case c.native():
		c.ctx = ctx
	default:
		c.request = c.request.WithContext(ctx)
	}
}

// HTTP returns the response and request as net/http's types, over the same state
// as c: what is set, read or written through one shows in the other. They are
// built on the first call. The writer supports [http.ResponseController].
func (c *Context) HTTP() (http.ResponseWriter, *http.Request) {
	if c.native() {
		w, r := c.exchange.HTTP()
		if c.ctx != nil {
			r = r.WithContext(c.ctx)
		}
		if c.body != nil {
			r.Body = c.body.reader
		}
		c.writer, c.request = &trackingWriter{ResponseWriter: w}, r
		if c.body != nil {
			c.shareForm()
		}
		c.writer.status, c.writer.size = c.exchange.Written()
		if c.exchange.Aborted() {
			c.writer.abort(abortAlways)
		}
		c.describeRoute()
		for i := range c.filters {
			c.writeThrough(&c.filters[i])
		}
	}
	return c.writer, c.request
}

// describeRoute shows the route in the request, as http.ServeMux would.
func (c *Context) describeRoute() {
	c.request.Pattern = c.endpoint.pattern
	for i, name := range c.endpoint.names {
		c.request.SetPathValue(name, c.param(i))
	}
}
