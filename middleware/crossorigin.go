package middleware

import (
	"net/http"
	"slices"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/origin"
)

// CrossOriginProtection refuses with 403 what a browser sends from another origin with a method
// other than GET, HEAD and OPTIONS. That stops cross-site request forgery, without tokens.
// trusted lists origins to let through, like "https://example.com" or "https://*.example.com".
//
// It goes by Sec-Fetch-Site, or else Origin. A request with neither is not a browser's, and passes.
func CrossOriginProtection(trusted ...string) ramjet.Middleware {
	const option = "CrossOriginProtection's trusted"
	trusted = slices.Clone(trusted)
	requireOrigins(option, trusted)
	require(!slices.Contains(trusted, "*") && !slices.Contains(trusted, "null"), option, "has * or null, which would let every site through")
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		switch c.Method() {
		case http.MethodGet, http.MethodHead, http.MethodOptions:
			return next(c)
		}
		site, from := c.Header("Sec-Fetch-Site"), c.Header("Origin")
		if site == "same-origin" || site == "none" || origin.Matches(trusted, from) ||
			site == "" && (from == "" || origin.IsSame(from, c.Host(), false)) {
			return next(c)
		}
		return &ramjet.Error{Status: http.StatusForbidden, Message: "requests from other origins are not allowed"}
	})
}
