package client_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
	"github.com/ramjet/ramjet/internal/servertest"
)

func stackOf(t *testing.T, cfg client.Config) *client.Client {
	t.Helper()
	c, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestLayerConfigErrorsNameTheField(t *testing.T) {
	for want, cfg := range map[string]client.Config{
		"retry: Config.MaxDelay": {Retry: &retry.Config{MaxDelay: -1}, Cache: &cache.Config{}},
		"breaker: Config.Probes": {Breaker: &breaker.Config{Probes: -1}, Retry: &retry.Config{}},
		"ratelimit: Config.Rate": {RateLimit: &ratelimit.Config{Rate: -1}, Breaker: &breaker.Config{}},
	} {
		if _, err := client.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEachRetryMeetsTheBreakerAndTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := lt.Script(lt.Status(503))
		c := stackOf(t, client.Config{
			Transport: o, Retry: &retry.Config{MaxRetries: 9}, Breaker: &breaker.Config{MinRequests: 3}, RateLimit: &ratelimit.Config{Rate: 1},
		})
		_, err := c.Get(t.Context(), lt.URL)
		lt.WantError(t, err, breaker.ErrOpen, 4, true)
		o.Want(t, 3)
		if s := c.Stats(); s.Retry.Retries != 3 || s.Breaker.Rejected != 1 || s.RateLimit.Delayed != 2 {
			t.Errorf("got %+v", s)
		}
	})
}

func TestRateLimitIsNeitherRetriedNorAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := stackOf(t, client.Config{
			Transport: lt.Status(200), Retry: &retry.Config{}, Breaker: &breaker.Config{}, RateLimit: &ratelimit.Config{Rate: 1, MaxWait: -1},
		})
		lt.WantGet(t, c, "200")
		for range 50 {
			_, err := c.Get(t.Context(), lt.URL)
			lt.WantError(t, err, ratelimit.ErrLimited, 1, false)
		}
	})
}

func TestAttemptTimeoutsOpenTheBreakerButLostHedgesDoNot(t *testing.T) {
	for opened, cfg := range []retry.Config{{HedgeAfter: time.Second}, {AttemptTimeout: time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			c := stackOf(t, client.Config{Transport: lt.Script(lt.Stall(), lt.Status(200)), Retry: &cfg, Breaker: &breaker.Config{MinRequests: 1}})
			_, err := lt.Get(t.Context(), c)
			if synctest.Wait(); c.Stats().Breaker.Opened != uint64(opened) {
				t.Errorf("%+v: got %v and %+v", cfg, err, c.Stats().Breaker)
			}
		})
	}
}

func TestTimeoutCoversAllAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		c := stackOf(t, client.Config{Transport: lt.Stall(), Timeout: 5 * time.Second, Retry: &retry.Config{AttemptTimeout: 2 * time.Second}})
		_, err := c.Get(t.Context(), lt.URL)
		lt.WantError(t, err, context.DeadlineExceeded, 3, true)
		lt.WantElapsed(t, start, 5*time.Second)
	})
}

func TestPostThatMiddlewareHasSentIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		twice := func(next http.RoundTripper) http.RoundTripper {
			return tripper(func(req *http.Request) (*http.Response, error) {
				_, _ = lt.Do(next, req)
				return next.RoundTrip(req)
			})
		}
		o := lt.Script(lt.Status(500), lt.Fail(lt.ErrDial))
		c := stackOf(t, client.Config{Transport: o, Retry: &retry.Config{}, Middleware: []func(http.RoundTripper) http.RoundTripper{twice}})
		_, err := c.Post(t.Context(), lt.URL, "", nil)
		lt.WantError(t, err, lt.ErrDial, 1, true)
		o.Want(t, 2)
	})
}

func TestCloseEndsWaitsInLayers(t *testing.T) {
	for name, cfg := range map[string]client.Config{
		"back-off":   {Retry: &retry.Config{BaseDelay: time.Hour, Jitter: retry.DecorrelatedJitter}},
		"rate limit": {RateLimit: &ratelimit.Config{Rate: 0.1}},
	} {
		lt.Run(t, name, func(t *testing.T) {
			cfg.Transport = lt.Script(lt.Status(200), lt.Fail(lt.ErrDial))
			c, start := stackOf(t, cfg), time.Now()
			lt.WantGet(t, c, "200")
			time.AfterFunc(time.Second, func() { c.Close() })
			lt.Together(5, func() {
				body := lt.NewBody("content")
				_, err := c.Post(t.Context(), lt.URL, "", body)
				lt.WantError(t, err, client.ErrClosed, 1, false)
				body.WantClosed(t)
			})
			lt.WantElapsed(t, start, time.Second)
		})
	}
}

// The transport's own word on whether a POST has left is what the layer relies on.
func TestRetriesOverSockets(t *testing.T) {
	for _, standard := range []bool{false, true} {
		each(t, fewModes, []way{{name: fmt.Sprint("net/http=", standard)}}, func(r *rig) {
			var requests, dials atomic.Int32
			url := r.serve(func(w http.ResponseWriter, req *http.Request) {
				switch requests.Add(1) {
				case 2:
					http.Error(w, "busy", http.StatusServiceUnavailable)
				case 4:
					panic(http.ErrAbortHandler)
				default:
					echo(w, req)
				}
			})
			cfg := client.Config{Retry: &retry.Config{BaseDelay: time.Millisecond}, Breaker: &breaker.Config{}, RateLimit: &ratelimit.Config{}}
			cfg.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if dials.Add(1) == 1 {
					return nil, lt.ErrDial
				}
				return dialLoopback(ctx, network, addr)
			}
			if standard {
				cfg.Transport = &http.Transport{DialContext: cfg.DialContext, TLSClientConfig: servertest.ClientTLS(), Protocols: r.protocols()}
			}
			c, body := r.client(cfg), watched("streamed")
			c.want(post(url, body), 200, "streamed")
			r.wantClosed(body)
			c.want(client.Request{Method: "PUT", URL: url, Body: strings.NewReader("again")}, 200, "again")
			if _, _, err := c.fetch(post(url, strings.NewReader("once"))); err == nil || requests.Load() != 4 {
				r.Errorf("got %v after %d requests", err, requests.Load())
			}
		})
	}
}
