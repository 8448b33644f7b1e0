package ramjet

import (
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/server"
)

// Wrap makes a Handler of h. Its request has Pattern and PathValue set.
func Wrap(h http.Handler) Handler {
	return func(c *Context) error {
		h.ServeHTTP(c.HTTP())
		return nil
	}
}

// WrapMiddleware makes a Middleware of mw, which it calls once, here, however
// many routes use the result.
//
// A writer, request or body that mw substitutes governs all that is inside it.
// The handlers inside get a Context of their own, which lives until they return.
// Under [http.TimeoutHandler] that may be after the outer one has ended.
func WrapMiddleware(mw func(http.Handler) http.Handler) Middleware {
	b := new(bridge)
	b.handler = mw(b)
	return func(next Handler) Handler {
		return func(c *Context) error { return b.enter(c, next) }
	}
}

// A bridge takes requests through wrapped middleware, whose inner handler it is.
// It is also the context key under which they carry their bridgeCall.
type bridge struct{ handler http.Handler }

// A bridgeCall is what the inside of wrapped middleware needs from the outside.
// It is a copy, since the outer Context may end first.
type bridgeCall struct {
	bridge   *bridge
	next     Handler
	writer   *trackingWriter
	endpoint *endpoint
	params   []message.Span
	matched  string
	allow    string
	body     *requestBody
	reader   io.ReadCloser
	form     *multipart.Form

	// What the inside returned, and what it got from BodyBytes if it had reader.
	err  atomic.Pointer[error]
	read atomic.Pointer[[]byte]
}

func (b *bridge) enter(c *Context, next Handler) error {
	c.HTTP()
	call := &bridgeCall{
		bridge: b, next: next, writer: c.writer, endpoint: c.endpoint,
		params: slices.Clone(c.match.Params), matched: c.matchedPath(), allow: c.allow,
		reader: c.request.Body, form: c.request.MultipartForm,
	}
	if c.body != nil {
		call.body = new(*c.body)
	}
	c.writer.call.Store(call)
	r := c.request.WithContext(context.WithValue(c.request.Context(), b, call))
	defer removeUploads(r, call.form) // no server knows of this copy
	b.handler.ServeHTTP(c.writer, r)
	if data := call.read.Load(); data != nil {
		c.replay(*data)
	}
	err := call.err.Load()
	if err == nil {
		return nil
	}
	if c.rendered == nil {
		c.rendered = *err
	}
	return *err
}

func (b *bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := b.findCall(w, r)
	if call == nil {
		server.Logger(r.Context()).Error("ramjet: wrapped middleware passed on neither the request's context nor its writer")
		http.Error(w, http.StatusText(http.StatusInternalServerError), http.StatusInternalServerError)
		return
	}
	c := newContext()
	defer c.release()
	c.writer, c.request, c.outerForm = track(w, call.writer), r, call.form
	c.endpoint, c.matched, c.allow = call.endpoint, call.matched, call.allow
	c.match.Params = append(c.match.Params[:0], call.params...)
	if call.body != nil {
		c.body = call.body.inherit()
	}
	sameBody := r.Body != nil && reflect.ValueOf(r.Body).Comparable() && r.Body == call.reader
	if err := c.run(call.next); err != nil {
		call.err.Store(&err)
	}
	if sameBody && c.body != nil && c.body.replay != nil {
		call.read.Store(new(c.body.data))
	}
}

func (b *bridge) findCall(w http.ResponseWriter, r *http.Request) *bridgeCall {
	if call, ok := r.Context().Value(b).(*bridgeCall); ok {
		return call
	}
	// The middleware has made a context from nothing.
	if ours, ok := findWriter[*trackingWriter](w); ok {
		if call := ours.call.Load(); call != nil && call.bridge == b {
			return call
		}
	}
	return nil
}
