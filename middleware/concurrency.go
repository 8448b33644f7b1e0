package middleware

import (
	"net/http"

	"github.com/ramjet/ramjet"
)

// ConcurrencyLimit runs at most n handlers at once, over all the routes that it is used on. It
// refuses further requests at once, with 503 and a Retry-After of a second.
func ConcurrencyLimit(n int) ramjet.Middleware {
	require(n > 0, "ConcurrencyLimit's n", "is not positive")
	running := make(chan struct{}, n)
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
			return next(c)
		default:
			c.SetHeader("Retry-After", "1")
			return &ramjet.Error{Status: http.StatusServiceUnavailable, Message: "the server is too busy"}
		}
	})
}
