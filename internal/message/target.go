package message

import (
	"net/http"
	"net/url"
	"strings"
)

// SplitTarget sets Path and Query from Target, and Host if the target names one
// (RFC 9112, 3.2). It accepts what net/http does, so ParseTarget cannot fail on
// a target that passed. The target has no spaces or control bytes.
func (r *Request) SplitTarget() bool {
	target := r.View(r.Target)
	r.Path = r.Target
	if i := strings.IndexByte(target, '?'); i >= 0 {
		r.Path.End = r.Target.Start + uint32(i)
		r.Query = Span{r.Path.End + 1, r.Target.End}
	}
	if target[0] == '/' {
		return ValidEscapes(target[:r.Path.Len()])
	}
	u, err := ParseTarget(r.KnownMethod, target)
	if err != nil {
		return false
	}
	rest := r.View(r.Path)
	if r.KnownMethod != http.MethodConnect {
		if u.Scheme == "" || u.Opaque != "" {
			return true // "*" or "mailto:x", which no route matches
		}
		rest = rest[len(u.Scheme)+len(":"):]
		r.Path.Start = r.Path.End - uint32(len(rest))
		var hasAuthority bool
		if rest, hasAuthority = strings.CutPrefix(rest, "//"); !hasAuthority {
			return true
		}
	}
	start := r.Path.End - uint32(len(rest))
	authority, _, _ := strings.Cut(rest, "/")
	r.Path.Start = start + uint32(len(authority))
	if u.Host != "" {
		r.Host = Span{start + uint32(strings.LastIndexByte(authority, '@')+1), r.Path.Start}
	}
	return true
}

// ParseTarget returns the URL that net/http gives a handler for this target.
func ParseTarget(method, target string) (*url.URL, error) {
	if method != http.MethodConnect || strings.HasPrefix(target, "/") {
		return url.ParseRequestURI(target)
	}
	u, err := url.ParseRequestURI("http://" + target)
	if err == nil {
		u.Scheme = ""
	}
	return u, err
}
