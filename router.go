package ramjet

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/route"
)

// A Handler answers a request. An error that it returns is rendered as it
// returns: see [Router.OnError].
type Handler func(*Context) error

// A Middleware wraps a handler. When the wrapped handler returns an error, that
// has been rendered already, and [Context.Written] has the true status.
type Middleware func(Handler) Handler

// A Router sends requests to handlers by method and path. Make one with
// [NewRouter]. It is an [http.Handler], so it runs under any server.
//
// A pattern is a path whose segments may be parameters: "/users/{id}" or
// "/users/:id" for one segment that is not empty, and, at the end,
// "/files/{path...}" or "/files/*path" for the rest. It matches exactly, so "/"
// is only "/". A static segment beats a parameter, which beats a rest. Paths are
// split before they are decoded, and are not cleaned.
//
// Set a Router up on one goroutine, before it serves. A mistake in doing so
// panics, and names the places in the program that are involved.
type Router struct {
	table      *table
	parent     *Router // nil for the root
	prefix     string  // with the parents' prefixes
	middleware []Middleware
	onError    func(*Context, error)
	codec      JSONCodec
	firstRoute *endpoint // in this group or below

	unrouted func() Handler // the middleware around answerUnrouted
}

// An endpoint is a registered route.
type endpoint struct {
	handler Handler // with all its middleware
	group   *Router
	method  string
	pattern string
	names   []string
	place   string // where it was registered
}

func (e *endpoint) String() string {
	if e.method == route.AnyMethod {
		return fmt.Sprintf("the mount at %q from %s", e.pattern, e.place)
	}
	return fmt.Sprintf("%s %q from %s", e.method, e.pattern, e.place)
}

// NewRouter returns a router with no routes.
func NewRouter() *Router {
	t := new(table)
	t.root = newGroup(t, nil, "")
	t.notFound.group = t.root
	return t.root
}

func newGroup(t *table, parent *Router, prefix string) *Router {
	r := &Router{table: t, parent: parent, prefix: prefix}
	r.unrouted = sync.OnceValue(func() Handler { return r.chain(answerUnrouted, nil) })
	return r
}

// GET adds a route for GET. It also serves HEAD, unless that has its own.
func (r *Router) GET(pattern string, h Handler, mw ...Middleware) {
	r.Handle(http.MethodGet, pattern, h, mw...)
}

// POST adds a route for POST.
func (r *Router) POST(pattern string, h Handler, mw ...Middleware) {
	r.Handle(http.MethodPost, pattern, h, mw...)
}

// PUT adds a route for PUT.
func (r *Router) PUT(pattern string, h Handler, mw ...Middleware) {
	r.Handle(http.MethodPut, pattern, h, mw...)
}

// PATCH adds a route for PATCH.
func (r *Router) PATCH(pattern string, h Handler, mw ...Middleware) {
	r.Handle(http.MethodPatch, pattern, h, mw...)
}

// DELETE adds a route for DELETE.
func (r *Router) DELETE(pattern string, h Handler, mw ...Middleware) {
	r.Handle(http.MethodDelete, pattern, h, mw...)
}

// HEAD adds a route for HEAD.
func (r *Router) HEAD(pattern string, h Handler, mw ...Middleware) {
	r.Handle(http.MethodHead, pattern, h, mw...)
}

// OPTIONS adds a route for OPTIONS, in place of the automatic 204 with Allow.
func (r *Router) OPTIONS(pattern string, h Handler, mw ...Middleware) {
	r.Handle(http.MethodOptions, pattern, h, mw...)
}

// Handle adds a route for method. mw runs inside the router's own middleware,
// the first outermost. In a group, an empty pattern is the group's prefix.
func (r *Router) Handle(method, pattern string, h Handler, mw ...Middleware) {
	if !message.IsToken(method) {
		misuse("invalid method %q", method)
	}
	r.add(method, pattern, route.Parse, h, mw)
}

// Mount sends h every request, of any method, whose path is prefix or lies below
// it and has no better route. The prefix is not stripped. A path with a ".."
// segment is not below any prefix but "/".
func (r *Router) Mount(prefix string, h http.Handler) {
	if h == nil {
		misuse("nil handler for %q", prefix)
	}
	if r.prefix+prefix == "" {
		prefix = "/"
	}
	r.add(route.AnyMethod, prefix, route.ParsePrefix, Wrap(h), nil)
}

func (r *Router) add(method, pattern string, parse func(string) (route.Pattern, error), h Handler, mw []Middleware) {
	pattern = r.join(pattern)
	parsed, err := parse(pattern)
	if err != nil {
		misuse("invalid pattern %q: %v", pattern, err)
	}
	if h == nil {
		misuse("nil handler for %q", pattern)
	}
	checkMiddleware(mw)
	e := &endpoint{handler: r.chain(h, mw), group: r, method: method, pattern: pattern, names: parsed.Names, place: exchange.Caller()}
	if existing := r.table.routes.Add(method, parsed, e); existing != nil {
		panic(fmt.Sprintf("ramjet: %v matches the same requests as %v", e, existing))
	}
	for g := r; g != nil && g.firstRoute == nil; g = g.parent {
		g.firstRoute = e
	}
}

func (r *Router) join(pattern string) string {
	if pattern != "" && pattern[0] != '/' {
		misuse(`invalid pattern %q: it must start with "/"`, pattern)
	}
	return r.prefix + pattern
}

// Use adds middleware, the first outermost. It must come before the routes.
//
// The root's middleware also runs for 404, 405 and automatic OPTIONS responses,
// and a group's for the last two on the paths of its routes.
func (r *Router) Use(mw ...Middleware) {
	if r.firstRoute != nil {
		misuse("Use comes too late for %v", r.firstRoute)
	}
	checkMiddleware(mw)
	r.middleware = append(r.middleware, mw...)
}

// Group returns a router that adds its routes to r, under prefix and inside mw.
func (r *Router) Group(prefix string, mw ...Middleware) *Router {
	prefix = r.join(prefix)
	if _, err := route.ParsePrefix(prefix); err != nil && prefix != "" {
		misuse("invalid prefix %q: %v", prefix, err)
	}
	g := newGroup(r.table, r, strings.TrimSuffix(prefix, "/"))
	g.Use(mw...)
	return g
}

// OnError sets how errors are rendered, for r and for groups below it that set
// nothing. f is called once for a request, as the handler or middleware that
// produced the error returns. 404 and 405 come as an [*Error].
//
// By default an *Error gives its status and message, an [*http.MaxBytesError]
// 413, the passing of the context's own deadline 503, and anything else is logged and
// gives a 500 that reveals nothing. The default also applies if f writes nothing.
//
// If the response had begun, it is aborted, so that the client cannot take it for
// whole. f is still called, but its writes fail.
func (r *Router) OnError(f func(*Context, error)) { r.onError = f }

// SetJSONCodec replaces encoding/json in [Context.JSON] and [Context.BindJSON],
// for r and for groups below it that set none.
func (r *Router) SetJSONCodec(codec JSONCodec) { r.codec = codec }

// ServeHTTP implements [http.Handler].
func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) { r.table.serveHTTP(w, req) }

// chain puts h inside mw and the middleware of r and its parents. Every layer
// renders its own error, so that the next one out sees the response.
func (r *Router) chain(h Handler, mw []Middleware) Handler {
	for g := r; g != nil; g = g.parent {
		mw = slices.Concat(g.middleware, mw)
	}
	for _, m := range slices.Backward(mw) {
		if h = m(rendering(h)); h == nil {
			misuse("a middleware returned a nil handler")
		}
	}
	return h
}

func rendering(h Handler) Handler {
	return func(c *Context) error { return c.run(h) }
}

func checkMiddleware(mw []Middleware) {
	if slices.ContainsFunc(mw, func(m Middleware) bool { return m == nil }) {
		misuse("nil middleware")
	}
}

func misuse(format string, args ...any) {
	panic(fmt.Sprintf("ramjet: %s: %s", exchange.Caller(), fmt.Sprintf(format, args...)))
}
