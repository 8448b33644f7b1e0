package middleware

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/ramjet/ramjet"
)

// Liveness returns a handler that answers 200 for as long as the process can, even while it
// drains, so that it is not killed for shutting down.
func Liveness() ramjet.Handler {
	return func(c *ramjet.Context) error {
		c.SetHeader("Cache-Control", "no-store")
		return c.String(http.StatusOK, "ok\n")
	}
}

// checkTimeout bounds the context of all a Readiness's checks together.
const checkTimeout = 5 * time.Second

// Readiness returns a handler that answers 200, or 503 once the server is [ramjet.Draining] or
// while one of the checks fails. They have 5 seconds together. A check's error is logged, and
// not shown.
func Readiness(checks ...func(context.Context) error) ramjet.Handler {
	checks = slices.Clone(checks)
	for i, check := range checks {
		require(check != nil, "Readiness's checks", "has nil at %d", i)
	}
	ready := Liveness()
	return func(c *ramjet.Context) error {
		c.SetHeader("Cache-Control", "no-store")
		ctx, cancel := context.WithTimeout(c.Context(), checkTimeout)
		defer cancel()
		for _, check := range checks {
			if err := check(ctx); err != nil {
				return &ramjet.Error{Status: http.StatusServiceUnavailable, Message: "not ready", Err: err}
			}
		}
		select {
		case <-ramjet.Draining(ctx):
			return &ramjet.Error{Status: http.StatusServiceUnavailable, Message: "shutting down"}
		default:
			return ready(c)
		}
	}
}
