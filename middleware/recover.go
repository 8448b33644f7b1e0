package middleware

import (
	"context"
	"net/http"
	"runtime/debug"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/server"
)

// Recover turns a panic into a 500, and logs it with its stack to the server's logger. If the
// response has begun it is aborted. Without Recover a panic costs its connection or stream.
func Recover() ramjet.Middleware {
	return around(func(c *ramjet.Context, next ramjet.Handler) (err error) {
		defer func() {
			switch p := recover(); p {
			case nil:
			case http.ErrAbortHandler:
				panic(p)
			default:
				logPanic(c.Context(), c.Method(), c.Path(), p, debug.Stack())
				err = &ramjet.Error{Status: http.StatusInternalServerError}
			}
		}()
		return next(c)
	})
}

func logPanic(ctx context.Context, method, path string, p any, stack []byte) {
	attrs := []any{"method", clip(method), "path", clip(path), "panic", p, "stack", string(stack)}
	if id := RequestIDFrom(ctx); id != "" {
		attrs = append(attrs, "request_id", id)
	}
	server.Logger(ctx).ErrorContext(ctx, "ramjet: handler panicked", attrs...)
}
