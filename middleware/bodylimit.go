package middleware

import "github.com/ramjet/ramjet"

// BodyLimit makes reading more than n bytes of a request's body fail with an error that gives
// 413. One further in replaces it, so a route can allow more than its group.
func BodyLimit(n int64) ramjet.Middleware {
	require(n >= 0, "BodyLimit's n", "is negative")
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		c.SetBodyLimit(n)
		return next(c)
	})
}
