//go:build !race

package client_test

import (
	"io"
	"log/slog"
	"net/http"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func TestQuietLoggerAddsNoAllocations(t *testing.T) {
	resp := &http.Response{StatusCode: 200, Header: http.Header{}, Body: http.NoBody}
	origin := tripper(func(*http.Request) (*http.Response, error) { return resp, nil })
	for _, url := range []string{"https://origin.test/", "http://origin.test:8080/"} {
		allocations := func(logger *slog.Logger) float64 {
			c := stackOf(t, client.Config{
				Transport: origin, Logger: logger,
				Retry: &retry.Config{}, Breaker: &breaker.Config{}, RateLimit: &ratelimit.Config{Rate: 1e9, Key: ratelimit.ByHost},
			})
			req := lt.Request(t.Context(), "GET", url, nil)
			return testing.AllocsPerRun(200, func() { _, _ = c.RoundTrip(req) })
		}
		// The three layers have one between them, which is gobreaker's.
		if without, with := allocations(nil), allocations(slog.New(slog.NewTextHandler(io.Discard, nil))); without > 1 || with != without {
			t.Errorf("%s: %v allocations without a logger, and %v with one", url, without, with)
		}
	}
}
