package middleware

import (
	"context"
	"time"

	"github.com/ramjet/ramjet"
)

// Deadline ends the request's context after d. It costs little, and relies on the handler to
// notice and return an error. If that is [context.DeadlineExceeded] and OnError does not deal
// with it, the answer is 503.
func Deadline(d time.Duration) ramjet.Middleware {
	require(d > 0, "Deadline's d", "is not positive")
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		outer := c.Context()
		ctx, cancel := context.WithTimeout(outer, d)
		defer cancel()
		c.SetContext(ctx)
		defer func() { c.SetContext(valuesOf{outer, c.Context()}) }()
		return next(c)
	})
}

// valuesOf is a context with the values of another, for the middleware further out.
type valuesOf struct {
	context.Context
	inner context.Context
}

func (v valuesOf) Value(key any) any {
	if value := context.WithoutCancel(v.inner).Value(key); value != nil {
		return value
	}
	return v.Context.Value(key)
}
