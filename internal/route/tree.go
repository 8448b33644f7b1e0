package route

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// AnyMethod is the method of a route that serves them all.
const AnyMethod = ""

// A Tree maps methods and paths to values. Its zero value is empty. Look-ups
// may run concurrently once nothing more is added.
type Tree[T any] struct{ root node[T] }

// A node is a position after a segment.
type node[T any] struct {
	routes []entry[T]

	statics []edge[T]
	index   map[string]*node[T] // of statics, when there are too many to scan

	param, rest, subtree *node[T]
}

type edge[T any] struct {
	text string
	node *node[T]
}

type entry[T any] struct {
	method string
	value  *T
}

// maxScanned is the most static edges that are searched one by one.
const maxScanned = 8

// Add adds a route, unless one that matches the same requests is there already,
// in which case it returns that one's value.
func (t *Tree[T]) Add(method string, p Pattern, value *T) (existing *T) {
	n := &t.root
	for _, s := range p.segments {
		n = n.child(s)
	}
	for _, e := range n.routes {
		if e.method == method {
			return e.value
		}
	}
	n.routes = append(n.routes, entry[T]{method, value})
	return nil
}

func (n *node[T]) child(s segment) *node[T] {
	if s.kind != static {
		slot := [...]**node[T]{param: &n.param, rest: &n.rest, subtree: &n.subtree}[s.kind]
		if *slot == nil {
			*slot = new(node[T])
		}
		return *slot
	}
	if child := n.static(s.text); child != nil {
		return child
	}
	child := new(node[T])
	if n.statics = append(n.statics, edge[T]{s.text, child}); len(n.statics) > maxScanned {
		if n.index == nil {
			n.index = map[string]*node[T]{}
		}
		for _, e := range n.statics[len(n.index):] {
			n.index[e.text] = e.node
		}
	}
	return child
}

func (n *node[T]) static(text string) *node[T] {
	if n.index != nil {
		return n.index[text]
	}
	for i := range n.statics {
		if n.statics[i].text == text {
			return n.statics[i].node
		}
	}
	return nil
}

// A Match is the state of a look-up, kept by the caller so that it can be reused.
type Match[T any] struct {
	// Params has the parameters' places in the path, still escaped.
	Params []message.Span

	method, path string
	visit        func(method string, value *T)
}

// Find returns the route for method and the escaped path, or nil, and sets
// m.Params. A static segment beats a parameter, which beats a rest, and a choice
// that leads nowhere is taken back. No node is tried twice. GET serves HEAD.
func (t *Tree[T]) Find(m *Match[T], method, path string) *T {
	m.Params = m.Params[:0]
	if path == "" || path[0] != '/' {
		return nil
	}
	m.method, m.path = method, path
	found := t.root.find(m, 0)
	m.path = "" // it may be a view of a buffer, which a handler that runs for long must not keep alive
	return found
}

// Each calls visit for the routes that match path, best first, of any method.
func (t *Tree[T]) Each(path string, visit func(method string, value *T)) {
	t.Find(&Match[T]{visit: visit}, "", path)
}

// find matches m.path[at:], which is empty or starts with a slash.
func (n *node[T]) find(m *Match[T], at int) *T {
	path := m.path
	if at == len(path) {
		if value := n.choose(m); value != nil {
			return value
		}
		return n.subtree.choose(m)
	}
	start, end, escaped := at+1, at+1, false
	for ; end < len(path) && path[end] != '/'; end++ {
		escaped = escaped || path[end] == '%'
	}
	if len(n.statics) > 0 {
		text := path[start:end]
		if escaped {
			text = Unescape(text)
		}
		if child := n.static(text); child != nil {
			if value := child.find(m, end); value != nil {
				return value
			}
		}
	}
	if n.param != nil && end > start {
		m.Params = append(m.Params, message.NewSpan(start, end))
		if value := n.param.find(m, end); value != nil {
			return value
		}
		m.Params = m.Params[:len(m.Params)-1]
	}
	if value := n.rest.choose(m); value != nil {
		m.Params = append(m.Params, message.NewSpan(start, len(path)))
		return value
	}
	if n.subtree != nil && at > 0 && climbs(path[at:]) {
		return nil // a handler that cleans the path could find itself outside the prefix
	}
	return n.subtree.choose(m)
}

// climbs reports whether an escaped path has a ".." segment once it is decoded.
func climbs(path string) bool {
	path = Unescape(path)
	return strings.Contains(path, "/../") || strings.HasSuffix(path, "/..")
}

// choose picks the route for the method. n may be nil.
func (n *node[T]) choose(m *Match[T]) (fallback *T) {
	if n == nil {
		return nil
	}
	for _, e := range n.routes {
		switch {
		case m.visit != nil:
			m.visit(e.method, e.value)
		case e.method == m.method:
			return e.value
		case e.method == AnyMethod || e.method == http.MethodGet && m.method == http.MethodHead:
			fallback = e.value
		}
	}
	return fallback
}

// Unescape decodes part of a path. A server has refused invalid escapes.
func Unescape(s string) string {
	if strings.IndexByte(s, '%') >= 0 {
		if decoded, err := url.PathUnescape(s); err == nil {
			return decoded
		}
	}
	return s
}
