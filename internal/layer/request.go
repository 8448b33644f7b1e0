package layer

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// MaxOrigins bounds a layer's table of origins.
const MaxOrigins = 10_000

// Method returns the request's method, which may have been left empty.
func Method(req *http.Request) string { return cmp.Or(req.Method, http.MethodGet) }

// IsSafe reports whether a method only reads (RFC 9110, 9.2.1).
func IsSafe(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY":
		return true
	}
	return false
}

// IsIdempotent reports whether making req twice does what making it once would.
func IsIdempotent(req *http.Request) bool {
	return IsSafe(req.Method) || req.Method == http.MethodPut || req.Method == http.MethodDelete ||
		Field(req.Header, "Idempotency-Key") != "" || Field(req.Header, "X-Idempotency-Key") != ""
}

// HasBody reports whether req has content to send.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// Origin names the scheme, host and port of u. For https, the usual case, that takes
// no allocation; nor does it for an explicit port, which no two schemes can share.
func Origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" {
		return strings.TrimSuffix(host, ":443")
	}
	if strings.LastIndexByte(host, ':') <= strings.LastIndexByte(host, ']') {
		return host + ":80"
	}
	return host
}

// Resource names what req is for.
func Resource(req *http.Request) string { return ResourceOf(req.URL, req.Host) }

// ResourceOf is Resource for a request's URL and Host.
func ResourceOf(u *url.URL, host string) string {
	var buf [256]byte
	b := append(append(buf[:0], u.Scheme...), "://"...)
	b = append(b, strings.TrimSuffix(strings.ToLower(u.Host), defaultPort(u.Scheme))...)
	if host != "" && !message.EqualFold(host, u.Host) {
		b = append(append(b, ' '), url.PathEscape(strings.ToLower(host))...)
	}
	b = append(append(b, ' '), cmp.Or(u.Opaque, u.EscapedPath(), "/")...)
	if u.RawQuery != "" || u.ForceQuery {
		b = append(append(b, '?'), u.RawQuery...)
	}
	return string(b)
}

func defaultPort(scheme string) string {
	if scheme == "https" {
		return ":443"
	}
	return ":80"
}

// Canonical returns h, or if a name in it is not canonical a copy in which all are.
// Transports send a field under any spelling, so layers must see every one.
func Canonical(h http.Header) http.Header {
	for name := range h {
		if message.IsCanonical(name) {
			continue
		}
		fixed := make(http.Header, len(h))
		for _, name := range slices.Sorted(maps.Keys(h)) {
			key := http.CanonicalHeaderKey(name)
			fixed[key] = append(fixed[key], h[name]...)
		}
		return fixed
	}
	return h
}

// Field returns the first value of a field of h, under any spelling, or "".
func Field(h http.Header, name string) string {
	for key, values := range h {
		if len(values) > 0 && message.EqualFold(key, name) {
			return values[0]
		}
	}
	return ""
}

// StripHopByHop removes the fields that concern one connection (RFC 9110, 7.6.1), or
// one proxy.
func StripHopByHop(h http.Header) {
	for name := range message.Items(h["Connection"]) {
		h.Del(name)
	}
	for name := range h {
		switch name {
		case "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
			"Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization":
			delete(h, name)
		}
	}
}
