package client

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/ramjet/ramjet/internal/layer"
)

// follows reports whether resp is a redirect that can be followed. One that would
// need a body which cannot be made again is the caller's to deal with.
func (c *Client) follows(r *Request, resp *Response) bool {
	switch resp.StatusCode() {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if r.Body != nil && r.GetBody == nil {
			return false
		}
	default:
		return false
	}
	return c.cfg.MaxRedirects > 0 && resp.Header("Location") != ""
}

// describesContent reports whether a field goes when the content does (RFC 9110, 15.4).
func describesContent(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "content-") || name == "expect"
}

// redirect turns r into the request that resp points to.
func (c *Client) redirect(r *Request, resp *Response, hops int) *Error {
	fail := func(err error) *Error { return newError(r.Method, r.URL, PhaseRedirect, true, err) }
	if hops == c.cfg.MaxRedirects {
		return fail(ErrTooManyRedirects)
	}
	from, _ := parseURL(r.URL) // it has just been used
	next, to, err := resolve(&from, resp.Header("Location"))
	if err != nil {
		return fail(fmt.Errorf("invalid Location: %w", err))
	}
	if status := resp.StatusCode(); status < http.StatusTemporaryRedirect {
		if r.Method != http.MethodHead {
			r.Method = http.MethodGet
		}
		r.Body, r.GetBody, r.ContentLength, r.Trailer = nil, nil, 0, nil
		r.Header = without(r.Header, describesContent)
	} else if r.Body != nil {
		if r.Body, err = r.GetBody(); err != nil {
			return fail(err)
		}
	}
	if to.route() != from.route() {
		r.Host, r.Header = "", without(r.Header, layer.IsCredential)
	} else if next.User == nil {
		next.User = from.user
	}
	r.URL = next.String()
	return nil
}

func resolve(from *destination, location string) (*url.URL, destination, error) {
	// Escaping first keeps package url from re-encoding a path that it dislikes.
	location, fragment, _ := strings.Cut(location, "#")
	location, err := escapeTarget(location)
	if err != nil {
		return nil, destination{}, err
	}
	next, err := from.url().Parse(location)
	if err != nil {
		return nil, destination{}, errors.Unwrap(err) // without the URL
	}
	next.Fragment, _ = url.PathUnescape(fragment)
	next.RawFragment = fragment
	to, err := parseURL(next.String())
	return next, to, err
}

func without(h http.Header, drop func(name string) bool) http.Header {
	h = maps.Clone(h)
	maps.DeleteFunc(h, func(name string, _ []string) bool { return drop(name) })
	return h
}
