package middleware

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/origin"
)

// CORSOptions are the settings of [CORS].
type CORSOptions struct {
	// Origins are those whose pages may read the responses. Each is like
	// "https://example.com" or "https://*.example.com", or is "*" for all. It is required.
	Origins []string

	// Methods and Headers are what those pages may send, beside what needs no permission. If
	// one is empty or has "*" they may send any.
	Methods, Headers []string

	// ExposeHeaders are the response headers that they may read, beside the usual ones.
	ExposeHeaders []string

	// Credentials lets them send cookies. It cannot go with the origins "*" and "null".
	Credentials bool

	// MaxAge is how long a browser may remember a preflight's answer. 0 means 10 minutes,
	// and a negative time not at all.
	MaxAge time.Duration
}

// CORS lets pages from other origins call the routes, and answers their preflight requests. Put
// it on the router or a group, outside any authentication: a preflight has no credentials, and
// does not pass through a single route's middleware.
func CORS(opts CORSOptions) ramjet.Middleware {
	origins, all := slices.Clone(opts.Origins), slices.Contains(opts.Origins, "*")
	require(len(origins) > 0, "CORSOptions.Origins", "is empty")
	requireOrigins("CORSOptions.Origins", origins)
	require(!opts.Credentials || !all && !slices.Contains(origins, "null"), "CORSOptions.Credentials", "would let any site act as the user, since Origins has * or null")
	requireTokens("CORSOptions.Methods", opts.Methods...)
	requireTokens("CORSOptions.Headers", opts.Headers...)
	requireTokens("CORSOptions.ExposeHeaders", opts.ExposeHeaders...)
	require(!opts.Credentials || !slices.Contains(opts.ExposeHeaders, "*"), "CORSOptions.ExposeHeaders", "has *, which browsers ignore with Credentials")
	methods, headers, exposed := strings.ToUpper(permitted(opts.Methods)), permitted(opts.Headers), strings.Join(opts.ExposeHeaders, ", ")
	maxAge := strconv.Itoa(int(max(cmp.Or(opts.MaxAge, 10*time.Minute), 0).Seconds()))

	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		from := c.Header("Origin")
		allowed := all || from != "" && origin.Matches(origins, from)
		if all {
			c.SetHeader("Access-Control-Allow-Origin", "*")
		} else {
			c.AddHeader("Vary", "Origin") // also with none, or a cache would serve that answer to all
			if allowed {
				c.SetHeader("Access-Control-Allow-Origin", from)
			}
		}
		if allowed && opts.Credentials {
			c.SetHeader("Access-Control-Allow-Credentials", "true")
		}
		if c.Method() != http.MethodOptions || from == "" || c.Header("Access-Control-Request-Method") == "" {
			if allowed && exposed != "" {
				c.SetHeader("Access-Control-Expose-Headers", exposed)
			}
			return next(c)
		}
		c.AddHeader("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers")
		if allowed {
			c.SetHeader("Access-Control-Allow-Methods", cmp.Or(methods, c.Header("Access-Control-Request-Method")))
			if headers := cmp.Or(headers, strings.Join(c.HeaderValues("Access-Control-Request-Headers"), ", ")); headers != "" {
				c.SetHeader("Access-Control-Allow-Headers", headers)
			}
			c.SetHeader("Access-Control-Max-Age", maxAge)
		}
		c.WriteHeader(http.StatusNoContent)
		return nil
	})
}

// permitted returns a list of names, or "" for any. A "*" is never sent, since to a browser it
// does not cover Authorization, nor anything in a request with credentials.
func permitted(names []string) string {
	if slices.Contains(names, "*") {
		return ""
	}
	return strings.Join(names, ", ")
}
