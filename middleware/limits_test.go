package middleware_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/redistest"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
	"github.com/ramjet/ramjet/redis"
)

func TestBodyLimit(t *testing.T) {
	echo := func(c *ramjet.Context) error {
		body, err := io.ReadAll(c.Body())
		if err != nil {
			return err
		}
		return c.String(http.StatusOK, string(body))
	}
	r := routerWith(middleware.BodyLimit(4))
	r.POST("/", echo)
	r.POST("/more", echo, middleware.Timeout(time.Hour), middleware.BodyLimit(5))
	r.POST("/none", echo, middleware.BodyLimit(0))
	st.CheckEverywhere(t, r,
		st.Call{Send: "POST /", Body: "1234", Status: 200, Want: "1234"},
		st.Call{Send: "POST /", Body: "12345", Status: 413},
		st.Call{Send: "POST /more", Body: "12345", Status: 200, Want: "12345"},
		st.Call{Send: "POST /more", Body: "123456", Status: 413},
		st.Call{Send: "POST /none", Status: 200},
		st.Call{Send: "POST /none", Body: "1", Status: 413},
	)
}

func TestConcurrencyLimitShedsLoad(t *testing.T) {
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		gate, left := st.NewGate(t), make(chan struct{}, 16)
		r := routerWith(middleware.Recover(), func(next ramjet.Handler) ramjet.Handler {
			return func(c *ramjet.Context) error {
				defer func() { left <- struct{}{} }()
				return next(c)
			}
		}, middleware.ConcurrencyLimit(2))
		r.GET("/slow", func(*ramjet.Context) error { gate.Hold(); panic("which must free its place") })
		r.GET("/quick", text("done"))
		c := st.Start(t, m, r).Caller()
		var slow sync.WaitGroup
		for range 2 {
			slow.Go(func() { c.Do(st.Call{Send: "GET /slow", Status: 500}) })
		}
		gate.Await(2)
		c.Do(st.Call{Send: "GET /quick", Status: 503, WantHeader: lines("Retry-After: 1")})
		gate.Open()
		slow.Wait()
		for range 3 {
			st.Receive(t, left, "a handler to end")
		}
		c.Do(st.Call{Send: "GET /quick", Status: 200})
	})
}

// limited lets each key make two requests, and then one in a thousand seconds.
func limited(store ratelimit.Store) *ramjet.Router {
	r := routerWith(
		middleware.TrustProxies(middleware.ProxyOptions{Proxies: lines("127.0.0.1")}),
		middleware.RateLimit(middleware.RateLimitOptions{Rate: 0.001, Burst: 2, Store: store, Key: func(c *ramjet.Context) string { return c.Query("key") }}),
	)
	r.GET("/", text("done"))
	return r
}

func TestRateLimitKeepsABucketForEachClientOrKey(t *testing.T) {
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, limited(nil)).Caller()
		for _, tt := range []struct {
			key, from string
			status    int
		}{
			{"", "192.0.2.1", 200}, {"", "192.0.2.1", 200}, {"", "192.0.2.1", 429}, {"", "192.0.2.2", 200},
			{"", "2001:db8::1", 200}, {"", "2001:db8::2", 200}, {"", "2001:db8::3", 429}, {"", "2001:db8:0:1::1", 200},
			{"192.0.2.1", "192.0.2.1", 200}, {"192.0.2.1", "192.0.2.3", 200}, {"192.0.2.1", "192.0.2.4", 429},
		} {
			c.Do(st.Call{Send: "GET /?key=" + tt.key, Header: lines("X-Forwarded-For: " + tt.from), Status: tt.status})
		}
	})
}

func TestRateLimitSaysWhenToComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := routerWith(middleware.RateLimit(middleware.RateLimitOptions{Rate: 0.4}))
		r.GET("/", text("done"))
		for i, want := range lines("200 ", "429 2", "429 1", "200 ", "429 2") {
			w := httptest.NewRecorder()
			r.ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
			if got := fmt.Sprint(w.Code, " ", w.Header().Get("Retry-After")); got != want {
				t.Errorf("after %d s: got %q, want %q", i, got, want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestRateLimitIsSharedThroughRedis(t *testing.T) {
	server := redistest.Start(t)
	process := func(t *testing.T, m st.Mode) *st.Caller {
		backend, err := redis.Open(server.URL(), &redis.Options{Timeout: st.Patience, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { backend.Close() })
		return st.Start(t, m, limited(backend.Limiter(m.String()))).Caller()
	}
	st.Run(t, cleartext, func(t *testing.T, m st.Mode) {
		a, b := process(t, m), process(t, m)
		a.Do(st.Call{Send: "GET /", Status: 200})
		b.Check(st.Call{Send: "GET /", Status: 200}, st.Call{Send: "GET /?key=other", Status: 200})
		if wait, _ := strconv.Atoi(a.Do(st.Call{Send: "GET /", Status: 429}).Header.Get("Retry-After")); wait < 1 || wait > 1000 {
			t.Errorf("Retry-After is %d", wait)
		}
	})
	server.Kill() // each process then keeps to the limit by itself
	process(t, st.Mode{Impl: st.Auto}).Check(st.Call{Send: "GET /", Status: 200}, st.Call{Send: "GET /", Status: 200}, st.Call{Send: "GET /", Status: 429})
}
