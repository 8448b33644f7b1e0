package ramjet

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/route"
)

// A table is what a router and its groups share.
type table struct {
	root     *Router
	routes   route.Tree[endpoint]
	notFound endpoint
}

// serveNative is the way in from Server.
func (t *table) serveNative(e *exchange.Exchange) {
	c := newContext()
	defer c.release()
	c.exchange = e
	e.FullDuplex = true
	r := &e.Request
	t.dispatch(c, r.Method(), r.View(r.Path))
	if c.writer != nil && c.writer.aborted() {
		e.Abort()
	}
}

// serveHTTP is the way in from anything else.
func (t *table) serveHTTP(w http.ResponseWriter, r *http.Request) {
	c := newContext()
	defer c.release()
	c.writer, c.request, c.matched = track(w, nil), r, escapedPath(r)
	c.outerForm = r.MultipartForm
	c.writer.wantDuplex = r.ContentLength != 0 && r.ProtoMajor == 1
	body := r.Body
	t.dispatch(c, r.Method, c.matched)
	if c.writer.aborted() {
		panic(http.ErrAbortHandler)
	}
	// In full duplex, net/http panics on the next request if it is left to finish
	// an ignored body itself. One of known length is on its way, and safe to await.
	if c.writer.duplex && r.ContentLength > 0 && r.Header.Get("Expect") == "" && body != nil {
		_ = body.Close()
	}
}

// escapedPath returns the path as the client sent it. URL.EscapedPath would
// re-encode one with a byte that it dislikes, and so turn %2F into a slash.
func escapedPath(r *http.Request) string {
	if raw := r.URL.RawPath; raw != "" && route.Unescape(raw) == r.URL.Path {
		return raw
	}
	return r.URL.EscapedPath()
}

func (t *table) dispatch(c *Context, method, path string) {
	if path == "" && method != http.MethodConnect {
		path = "/" // RFC 9110, 4.2.3
	}
	var h Handler
	if c.endpoint = t.routes.Find(&c.match, method, path); c.endpoint != nil {
		h = c.endpoint.handler
	} else {
		t.findNearest(c, path)
		h = c.endpoint.group.unrouted()
	}
	if c.request != nil {
		c.describeRoute()
	}
	_ = c.run(h) // it has been rendered
}

// findNearest finds the methods that path does have, and the route whose group
// should answer: that of the method which a CORS preflight asks about, if there
// is one, and otherwise the best match.
func (t *table) findNearest(c *Context, path string) {
	var methods []string
	t.routes.Each(path, func(method string, _ *endpoint) { methods = append(methods, method) })
	if len(methods) == 0 {
		c.endpoint = &t.notFound
		return
	}
	nearest := methods[0]
	if c.Method() == http.MethodOptions {
		if asked := c.Header("Access-Control-Request-Method"); slices.Contains(methods, asked) {
			nearest = asked
		}
	}
	c.endpoint = t.routes.Find(&c.match, nearest, path)
	if slices.Contains(methods, http.MethodGet) {
		methods = append(methods, http.MethodHead)
	}
	methods = append(methods, http.MethodOptions)
	slices.Sort(methods)
	c.allow = strings.Join(slices.Compact(methods), ", ")
}

// answerUnrouted stands in for the handler of a request that has none.
func answerUnrouted(c *Context) error {
	if c.allow == "" {
		return &Error{Status: http.StatusNotFound, Message: http.StatusText(http.StatusNotFound)}
	}
	c.SetHeader("Allow", c.allow)
	if c.Method() != http.MethodOptions {
		return &Error{Status: http.StatusMethodNotAllowed, Message: http.StatusText(http.StatusMethodNotAllowed)}
	}
	c.WriteHeader(http.StatusNoContent)
	return nil
}
