package ramjet

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/route"
)

// Method returns the request's method.
func (c *Context) Method() string {
	if c.native() {
		return c.exchange.Request.Method()
	}
	return c.request.Method
}

// Path returns the request's path, decoded.
func (c *Context) Path() string {
	var path string
	if c.native() {
		r := &c.exchange.Request
		path = route.Unescape(r.Text(r.Path))
	} else {
		path = c.request.URL.Path
	}
	if path == "" && c.Method() != http.MethodConnect {
		return "/"
	}
	return path
}

// Route returns the pattern that matched, as it was registered and with its
// group's prefix, or "" if no pattern matches the path.
func (c *Context) Route() string {
	c.check()
	return c.endpoint.pattern
}

// Param returns the decoded value of a parameter of the route, or "" if the route
// has none of that name. A value may contain "/" and "..".
func (c *Context) Param(name string) string {
	c.check()
	for i, n := range c.endpoint.names {
		if n == name {
			return c.param(i)
		}
	}
	return ""
}

func (c *Context) param(i int) string {
	span := c.match.Params[i]
	if span.Len() == 0 {
		return ""
	}
	return route.Unescape(c.matchedPath()[span.Start:span.End])
}

func (c *Context) matchedPath() string {
	if c.exchange == nil {
		return c.matched
	}
	return c.exchange.Request.Text(c.exchange.Request.Path)
}

// Host returns the host that the request is for, with its port if it has one.
func (c *Context) Host() string {
	if c.native() {
		r := &c.exchange.Request
		return r.Text(r.Host)
	}
	return c.request.Host
}

// Hostname is Host without its port, and without the brackets of an IPv6 address.
func (c *Context) Hostname() string { return (&url.URL{Host: c.Host()}).Hostname() }

// RemoteAddr returns the address of the connection's peer, as "host:port" for TCP.
// No header has a say in it.
func (c *Context) RemoteAddr() string {
	if c.native() {
		return c.exchange.Conn().RemoteAddr
	}
	return c.request.RemoteAddr
}

// RawQuery returns the query as it was sent, without the "?".
func (c *Context) RawQuery() string {
	if c.native() {
		r := &c.exchange.Request
		return r.Text(r.Query)
	}
	return c.request.URL.RawQuery
}

// Query returns the first value of a query parameter, decoded, or "". Like
// [url.URL.Query], it passes over pairs with a semicolon or a bad escape.
func (c *Context) Query(name string) string {
	for query := c.RawQuery(); query != ""; {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		rawKey, rawValue, _ := strings.Cut(pair, "=")
		if key, err := url.QueryUnescape(rawKey); err != nil || key != name || pair == "" || strings.Contains(pair, ";") {
			continue
		}
		if value, err := url.QueryUnescape(rawValue); err == nil {
			return value
		}
	}
	return ""
}

// Header returns the first value of a request header, or "". The name's case does
// not matter.
func (c *Context) Header(name string) string {
	switch {
	case len(name) == len("Host") && message.EqualFold(name, "Host"):
		return c.Host()
	case c.native():
		return c.exchange.Request.Get(name)
	case message.EqualFold(name, "Transfer-Encoding"):
		return strings.Join(c.request.TransferEncoding, ", ")
	}
	return c.request.Header.Get(name)
}

// HeaderValues returns every value of a request header, one for each line, or nil.
func (c *Context) HeaderValues(name string) (values []string) {
	switch native := c.native(); {
	case message.EqualFold(name, "Host"): // which the target overrides
	case native:
		head := &c.exchange.Request.Head
		for i := head.Find(name, 0); i >= 0; i = head.Find(name, i+1) {
			values = append(values, head.Text(head.Fields[i].Value))
		}
	default:
		values = slices.Clone(c.request.Header.Values(name))
	}
	if values == nil && c.Header(name) != "" { // one that net/http keeps apart
		return []string{c.Header(name)}
	}
	return values
}

// Cookie returns the value of the request's first cookie of that name, or "".
func (c *Context) Cookie(name string) string {
	lines := c.HeaderValues("Cookie")
	if lines == nil {
		return ""
	}
	r := http.Request{Header: http.Header{"Cookie": lines}}
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}
