package middleware_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/middleware"
)

func recorded(h http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

func TestRateLimitForgetsTheLeastRecentOf100000(t *testing.T) {
	var key string
	r := routerWith(middleware.RateLimit(middleware.RateLimitOptions{Rate: 1e-6, Key: func(*ramjet.Context) string { return key }}))
	r.GET("/", func(*ramjet.Context) error { return nil })
	req := httptest.NewRequest(http.MethodGet, "/", nil)
	expect := func(name string, status int) {
		w := &httptest.ResponseRecorder{Code: http.StatusOK}
		key = name
		if r.ServeHTTP(w, req); w.Code != status {
			t.Fatalf("%s: got %d, want %d", name, w.Code, status)
		}
	}
	expect("quiet", 200)
	expect("quiet", 429)
	expect("busy", 200)
	for i := range 100_000 {
		if expect(strconv.Itoa(i), 200); i%40_000 == 0 {
			expect("busy", 429)
		}
	}
	expect("busy", 429)
	expect("quiet", 200)
}

func TestETagHoldsAtMostAMebibyte(t *testing.T) {
	for size, tagged := range map[int]bool{1 << 20: true, 1<<20 + 1: false} {
		r := routerWith(middleware.ETag())
		r.GET("/", func(c *ramjet.Context) error {
			_, err := c.Write(make([]byte, size))
			return err
		})
		if w := recorded(r, "/"); w.Body.Len() != size || (w.Header().Get("Etag") != "") != tagged {
			t.Errorf("%d bytes: got %d, and the tag %q", size, w.Body.Len(), w.Header().Get("Etag"))
		}
	}
}

func TestReadinessGivesItsChecksFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var took time.Duration
		r, start := ramjet.NewRouter(), time.Now()
		r.OnError(func(c *ramjet.Context, _ error) {
			took = time.Since(start)
			c.WriteHeader(http.StatusServiceUnavailable)
		})
		r.GET("/", middleware.Readiness(
			func(context.Context) error { time.Sleep(time.Second); return nil },
			func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		))
		if w := recorded(r, "/"); w.Code != http.StatusServiceUnavailable || took != 5*time.Second {
			t.Errorf("got %d after %v", w.Code, took)
		}
	})
}
