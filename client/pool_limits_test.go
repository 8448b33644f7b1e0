package client_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// getBriefly makes a request that is expected to be left waiting.
func (c *poolClient) getBriefly(url string) *poolCall {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	c.t.Cleanup(cancel)
	return c.startWith(ctx, &client.Request{URL: url})
}

func (c *poolClient) warmup(url string, n int) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), servertest.Patience)
	defer cancel()
	return c.Warmup(ctx, url, n)
}

// poolRun runs f for each mode against poolSite. Its HTTP/2 connections take one
// request at a time, so that they count like HTTP/1's.
func poolRun(t *testing.T, modes []servertest.Mode, cfg client.Config, f func(*testing.T, *poolClient, *servertest.Server, *servertest.Gate)) {
	servertest.Run(t, modes, func(t *testing.T, m servertest.Mode) {
		gate := servertest.NewGate(t)
		s := servertest.Start(t, m, poolSite(gate), h2StreamLimit(1))
		f(t, poolNew(t, m, cfg), s, gate)
	})
}

func TestPoolMaxConnsMakesRequestsWait(t *testing.T) {
	poolRun(t, poolModes(), client.Config{MaxConnsPerHost: 2}, func(t *testing.T, c *poolClient, s *servertest.Server, gate *servertest.Gate) {
		calls := c.getMany(8, s.URL("/hold"))
		gate.Await(2)
		cancelled := c.get(s.URL("/"))
		_ = c.getBriefly(s.URL("/")).wantUnsent(client.PhaseWait, context.DeadlineExceeded)
		cancelled.cancel()
		_ = cancelled.wantUnsent(client.PhaseWait, context.Canceled)
		c.wantDials(2)

		other := servertest.Start(t, s.Mode, poolSite(nil))
		c.get(other.URL("/")).want(200, "ok")
		gate.Open()
		poolWantAll(calls, "ok")
		c.wantDials(3)
	})
}

func TestPoolCancellationMakesRoomForAWaiter(t *testing.T) {
	poolRun(t, poolModes(), client.Config{MaxConnsPerHost: 1}, func(t *testing.T, c *poolClient, s *servertest.Server, gate *servertest.Gate) {
		holder := c.get(s.URL("/half"))
		holder.head()
		waiter := c.get(s.URL("/"))
		_ = c.getBriefly(s.URL("/")).wantUnsent(client.PhaseWait, context.DeadlineExceeded)
		holder.cancel()
		_ = holder.wantError(client.PhaseBody, context.Canceled)
		gate.Open()
		waiter.want(200, "ok")
	})
}

func TestPoolKeepsFewIdleConnectionsAndNoGoroutines(t *testing.T) {
	poolRun(t, poolHTTP1Modes(), client.Config{MaxIdleConnsPerHost: 2}, func(t *testing.T, c *poolClient, s *servertest.Server, gate *servertest.Gate) {
		calls := c.getMany(6, s.URL("/hold"))
		gate.Await(6)
		gate.Open()
		poolWantAll(calls, "ok")
		c.awaitNoGoroutines()
		c.awaitOpen(2)
		poolWantAll(c.getMany(2, s.URL("/")), "ok")
		c.wantDials(6)
	})
}

func TestPoolExpiresOnlyIdleConnections(t *testing.T) {
	poolRun(t, poolModes(), client.Config{IdleConnTimeout: 30 * time.Millisecond}, func(t *testing.T, c *poolClient, s *servertest.Server, gate *servertest.Gate) {
		busy := c.get(s.URL("/half"))
		busy.head()
		for range 2 {
			c.get(s.URL("/")).want(200, "ok")
			c.awaitOpen(1)
		}
		gate.Open()
		busy.want(200, "ok")
		c.awaitOpen(0)
		c.awaitNoGoroutines()
	})
}

func TestPoolWarmup(t *testing.T) {
	for _, tt := range []struct {
		name                        string
		cfg                         client.Config
		busy, callers, http1, http2 int
	}{
		{"cold", client.Config{}, 0, 1, 4, 1},
		{"MaxConnsPerHost", client.Config{MaxConnsPerHost: 2}, 0, 1, 2, 1},
		{"MaxIdleConnsPerHost", client.Config{MaxIdleConnsPerHost: 3}, 0, 1, 3, 1},
		{"strict", client.Config{HTTP2: &http.HTTP2Config{StrictMaxConcurrentRequests: true}}, 0, 1, 4, 1},
		{"one is busy", client.Config{MaxConnsPerHost: 4}, 1, 1, 4, 1},
		{"several at once", client.Config{MaxConnsPerHost: 4}, 0, 8, 4, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			poolRun(t, poolModes(), tt.cfg, func(t *testing.T, c *poolClient, s *servertest.Server, gate *servertest.Gate) {
				busy := c.getMany(tt.busy, s.URL("/hold"))
				gate.Await(tt.busy)
				for range 2 {
					var all sync.WaitGroup
					for range tt.callers {
						all.Go(func() {
							if err := c.warmup(s.URL("/"), 4); err != nil {
								t.Error(err)
							}
						})
					}
					all.Wait()
				}
				gate.Open()
				poolWantAll(busy, "ok")
				if !s.Mode.H2 {
					c.post(s.URL("/echo"), poolOpaque("x")).want(200, "x")
					c.wantDials(tt.http1)
				} else if tt.http2 > 0 {
					c.wantDials(tt.http2)
				}
			})
		})
	}
}
