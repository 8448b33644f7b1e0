// Package middleware has what a production service puts around its handlers.
//
// Each function checks its options when it is called, and panics with the name of one that is
// wrong, so a mistake stops the program as it starts. A refusal is a [*ramjet.Error], which
// the router's OnError renders. A good order, from the outermost:
//
//	r.Use(
//		middleware.RequestID(middleware.RequestIDOptions{}),
//		middleware.AccessLog(nil),
//		middleware.Recover(),
//		middleware.SecurityHeaders(middleware.SecurityOptions{}),
//		middleware.Compress(middleware.CompressOptions{}),
//		middleware.ETag(),
//	)
package middleware

import (
	"fmt"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/filter"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/origin"
)

// require panics unless ok.
func require(ok bool, option, format string, args ...any) {
	if !ok {
		panic("middleware: " + option + " " + fmt.Sprintf(format, args...))
	}
}

func requireTokens(option string, values ...string) {
	for _, value := range values {
		require(message.IsToken(value), option, "has %q, which is not a valid name", value)
	}
}

func requireOrigins(option string, patterns []string) {
	for _, pattern := range patterns {
		err := origin.Check(pattern)
		require(err == nil, option, "is wrong: %v", err)
	}
}

// around makes a Middleware of a function that is given the next handler with each request.
func around(f func(c *ramjet.Context, next ramjet.Handler) error) ramjet.Middleware {
	return func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error { return f(c, next) }
	}
}

// filtered calls next with f before its response.
func filtered(c *ramjet.Context, f filter.Filter, next ramjet.Handler) (err error) {
	finished := false
	filter.Push(c, f)
	defer func() {
		if failure := filter.Pop(c, finished); err == nil {
			err = failure
		}
	}()
	err = next(c)
	finished = true
	return err
}
