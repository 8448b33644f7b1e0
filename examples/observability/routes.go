package main

import (
	"net/http"
	"net/http/pprof"
	"strconv"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/middleware"
)

func tracing(traces trace.TracerProvider) []otelhttp.Option {
	return []otelhttp.Option{otelhttp.WithTracerProvider(traces), otelhttp.WithPropagators(propagation.TraceContext{})}
}

// newClient returns a client whose every attempt has a span, since Middleware runs inside Retry.
func newClient(traces trace.TracerProvider) (*client.Client, error) {
	return client.New(client.Config{
		Timeout: 5 * time.Second,
		Retry:   &retry.Config{},
		Middleware: []func(http.RoundTripper) http.RoundTripper{
			func(next http.RoundTripper) http.RoundTripper { return otelhttp.NewTransport(next, tracing(traces)...) },
		},
	})
}

func newRouter(traces trace.TracerProvider, stock *client.Client, stockURL string) *ramjet.Router {
	r := ramjet.NewRouter()
	// Middleware runs after routing, so otelhttp finds the route by itself. With Recover
	// inside it, a panic's span has the 500 too.
	r.Use(ramjet.WrapMiddleware(otelhttp.NewMiddleware("orders", tracing(traces)...)), middleware.Recover())

	r.GET("/orders/{id}", func(c *ramjet.Context) error {
		id, err := strconv.Atoi(c.Param("id"))
		if err != nil {
			return &ramjet.Error{Status: http.StatusBadRequest, Message: "id must be a whole number"}
		}
		var left int
		// The context carries the span, which makes the call a part of this trace.
		if err := stock.GetJSON(c.Context(), stockURL+"/stock/"+strconv.Itoa(id), &left); err != nil {
			return &ramjet.Error{Status: http.StatusBadGateway, Err: err}
		}
		return c.JSON(http.StatusOK, map[string]int{"id": id, "stock": left})
	})

	var calls atomic.Int64
	r.GET("/stock/{id}", func(c *ramjet.Context) error {
		if calls.Add(1)%2 == 1 {
			return &ramjet.Error{Status: http.StatusServiceUnavailable}
		}
		return c.JSON(http.StatusOK, 3)
	})

	// On a public port, mount this on a Group with authentication.
	r.Mount("/debug/pprof", profiles())
	return r
}

// profiles returns pprof's handlers. They expect their whole path, which Mount leaves in place.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
