package ratelimit_test

import (
	"context"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/bucket"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func wrap(t *testing.T, next http.RoundTripper, cfg ratelimit.Config) *ratelimit.Transport {
	t.Helper()
	rt, err := ratelimit.New(next, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

func TestRequestsKeepToTheRate(t *testing.T) {
	for name, c := range map[string]struct {
		cfg     ratelimit.Config
		burst   int
		spacing time.Duration
	}{
		"default": {ratelimit.Config{}, 100, 10 * time.Millisecond},
		"burst":   {ratelimit.Config{Rate: 10, Burst: 3}, 3, 100 * time.Millisecond},
		"slow":    {ratelimit.Config{Rate: 0.5}, 1, 2 * time.Second},
	} {
		lt.Run(t, name, func(t *testing.T) {
			o, start := lt.Script(lt.Status(200)), time.Now()
			rt := wrap(t, o, c.cfg)
			lt.Together(c.burst+20, func() { lt.WantGet(t, rt, "200") })
			for i, at := range o.Times() {
				if want := time.Duration(max(i+1-c.burst, 0)) * c.spacing; (at.Sub(start) - want).Abs() > time.Microsecond {
					t.Errorf("request %d went at %v, want %v", i, at.Sub(start), want)
				}
			}
			if stats := rt.Stats(); stats != (ratelimit.Stats{Delayed: 20}) {
				t.Errorf("got %+v", stats)
			}
		})
	}
}

func TestRefusalIsImmediate(t *testing.T) {
	for name, c := range map[string]struct {
		maxWait, deadline time.Duration
		admitted          int
	}{
		"no waiting":   {-1, time.Hour, 1},
		"MaxWait":      {500 * time.Millisecond, time.Hour, 1},
		"deadline":     {0, 500 * time.Millisecond, 1},
		"a long queue": {3500 * time.Millisecond, time.Hour, 4},
		"a late turn":  {0, 3500 * time.Millisecond, 4},
	} {
		lt.Run(t, name, func(t *testing.T) {
			o, start := lt.Script(lt.Status(200)), time.Now()
			rt := wrap(t, o, ratelimit.Config{Rate: 1, MaxWait: c.maxWait})
			for range 10 {
				go func() {
					body := lt.NewBody("content")
					if _, err := lt.Do(rt, lt.Request(lt.Within(t, c.deadline), "POST", lt.URL, body)); err != nil {
						lt.WantError(t, err, ratelimit.ErrLimited, 1, false)
						lt.WantElapsed(t, start, 0)
					}
					body.WantClosed(t)
				}()
				synctest.Wait()
			}
			time.Sleep(time.Minute)
			if o.Want(t, c.admitted); rt.Stats().Rejected != uint64(10-c.admitted) {
				t.Errorf("got %+v", rt.Stats())
			}
		})
	}
}

func TestCancelledWaitersCostOthersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, start := wrap(t, lt.Status(200), ratelimit.Config{Rate: 1}), time.Now()
		lt.WantGet(t, rt, "200")
		go lt.Together(20, func() {
			_, err := lt.Get(lt.CancelledAfter(t, time.Second/2), rt)
			lt.WantError(t, err, context.Canceled, 1, false)
		})
		if synctest.Wait(); rt.Stats().Waiting != 20 {
			t.Errorf("got %+v", rt.Stats())
		}
		lt.WantGet(t, rt, "200")
		lt.WantElapsed(t, start, time.Second)
	})
}

func TestKeys(t *testing.T) {
	requests := []string{"GET https://a.test", "GET https://A.test:443/?q", "PUT https://a.test/", "GET https://a.test/x", "GET https://b.test/"}
	for name, c := range map[string]struct {
		key  func(*http.Request) string
		want []bool
	}{
		"overall":  {nil, []bool{true, false, false, false, false}},
		"by host":  {ratelimit.ByHost, []bool{true, false, false, false, true}},
		"by route": {ratelimit.ByRoute, []bool{true, false, true, true, true}},
	} {
		lt.Run(t, name, func(t *testing.T) {
			rt := wrap(t, lt.Status(200), ratelimit.Config{Rate: 1, MaxWait: -1, Key: c.key})
			for i, line := range requests {
				method, url, _ := strings.Cut(line, " ")
				if _, err := lt.Do(rt, lt.Request(t.Context(), method, url, nil)); (err == nil) != c.want[i] {
					t.Errorf("%s: got %v", line, err)
				}
			}
		})
	}
}

func TestQueueHoldsUpOnlyItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, start := wrap(t, lt.Status(200), ratelimit.Config{Rate: 1, Key: ratelimit.ByHost}), time.Now()
		go lt.Together(5, func() { _, _ = lt.Do(rt, lt.Request(t.Context(), "GET", "https://busy.test", nil)) })
		synctest.Wait()
		lt.WantGet(t, rt, "200")
		lt.WantElapsed(t, start, 0)
	})
}

func TestStoreIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, start := ratelimit.Config{Rate: 1, Store: bucket.NewLocal()}, time.Now()
		lt.Together(4, func() { lt.WantGet(t, wrap(t, lt.Status(200), cfg), "200") })
		lt.WantElapsed(t, start, 3*time.Second)
	})
}

func TestConfigErrorsNameTheField(t *testing.T) {
	for field, cfgs := range map[string][]ratelimit.Config{"Rate": {{Rate: -1}, {Rate: math.NaN()}, {Rate: math.Inf(1)}}, "Burst": {{Burst: -1}}} {
		for _, cfg := range cfgs {
			if _, err := ratelimit.New(nil, cfg); err == nil || !strings.HasPrefix(err.Error(), "ratelimit: Config."+field+" ") {
				t.Errorf("%s: got %v", field, err)
			}
		}
	}
}
