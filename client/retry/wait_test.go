package retry_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func TestBackOff(t *testing.T) {
	const base, most, retries = time.Second, 20 * time.Second, 80
	for name, jitter := range map[string]retry.Jitter{"full": retry.FullJitter, "decorrelated": retry.DecorrelatedJitter} {
		lt.Run(t, name, func(t *testing.T) {
			o := lt.Script(lt.Status(503))
			lt.WantGet(t, wrap(t, o, retry.Config{Jitter: jitter, BaseDelay: base, MaxDelay: most, MaxRetries: retries, BudgetFloor: retries}), "503")
			o.Want(t, retries+1)
			times, seen := o.Times(), map[time.Duration]bool{}
			low, high, longest := time.Duration(0), base, time.Duration(0)
			if jitter == retry.DecorrelatedJitter {
				low, high = base, 3*base
			}
			for i := range len(times) - 1 {
				wait := times[i+1].Sub(times[i])
				if wait < low || wait > min(high, most) {
					t.Errorf("wait %d is %v, want %v to %v", i, wait, low, min(high, most))
				}
				if high = min(2*high, most); jitter == retry.DecorrelatedJitter {
					high = 3 * wait
				}
				seen[wait], longest = true, max(longest, wait)
			}
			if len(seen) < retries/2 || longest < 3*base {
				t.Errorf("%d different waits, up to %v", len(seen), longest)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	const backOff, handedBack = time.Millisecond, 0
	for name, c := range map[string]struct {
		value, date string // the fake clock starts at midnight, on 1 January 2000
		want        time.Duration
	}{
		"seconds":             {"7", "", 7 * time.Second},
		"date":                {"Sat, 01 Jan 2000 00:00:09 GMT", "", 9 * time.Second},
		"RFC 850 date":        {"Saturday, 01-Jan-00 00:00:09 GMT", "", 9 * time.Second},
		"asctime date":        {"Sat Jan  1 00:00:09 2000", "", 9 * time.Second},
		"by a wrong clock":    {"Sat, 01 Jan 2000 05:00:04 GMT", "Sat, 01 Jan 2000 05:00:00 GMT", 4 * time.Second},
		"zero":                {"0", "", backOff},
		"past":                {"Fri, 31 Dec 1999 23:00:00 GMT", "", backOff},
		"negative":            {"-5", "", backOff},
		"fraction":            {"1.5", "", backOff},
		"malformed":           {"soon", "", backOff},
		"at the cap":          {"30", "", 30 * time.Second},
		"beyond the cap":      {"31", "", handedBack},
		"beyond any integer":  {"99999999999999999999999", "", handedBack},
		"far date":            {"Fri, 31 Dec 9999 23:59:59 GMT", "", handedBack},
		"beyond the deadline": {"20", "", handedBack},
	} {
		lt.Run(t, name, func(t *testing.T) {
			ctx, start := t.Context(), time.Now()
			if name == "beyond the deadline" {
				ctx = lt.Within(t, 10*time.Second)
			}
			o := lt.Script(lt.Status(429, "Retry-After", c.value, "Date", c.date), lt.Status(200))
			got, err := lt.Get(ctx, wrap(t, o, retry.Config{Jitter: retry.DecorrelatedJitter, BaseDelay: backOff, MaxDelay: backOff}))
			if err != nil || (got == "429") != (c.want == handedBack) {
				t.Errorf("got %q, %v", got, err)
			}
			lt.WantElapsed(t, start, c.want)
		})
	}
}

func TestBackOffIsCancellable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, start := lt.Script(lt.Status(503, "Retry-After", "20")), time.Now()
		_, err := lt.Get(lt.CancelledAfter(t, time.Second), wrap(t, o, retry.Config{}))
		lt.WantError(t, err, context.Canceled, 1, true)
		lt.WantElapsed(t, start, time.Second)
		o.Want(t, 1)
	})
}

func TestAttemptTimeout(t *testing.T) {
	cfg := retry.Config{AttemptTimeout: time.Second}
	lt.Run(t, "is retried", func(t *testing.T) {
		lt.WantGet(t, wrap(t, lt.Script(lt.Stall(), lt.Status(200)), cfg), "200")
	})
	for method, attempts := range map[string]int{"GET": 4, "POST": 1} {
		lt.Run(t, "is a time-out of "+method, func(t *testing.T) {
			_, err := lt.Do(wrap(t, lt.Stall(), cfg), lt.Request(t.Context(), method, lt.URL, nil))
			if lt.WantError(t, err, context.DeadlineExceeded, attempts, true); errors.Is(err, context.Canceled) {
				t.Errorf("%v is a cancellation", err)
			}
		})
	}
	lt.Run(t, "spares the body", func(t *testing.T) {
		resp, err := wrap(t, lt.Status(200), cfg).RoundTrip(lt.Request(t.Context(), "GET", lt.URL, nil))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		ctx := resp.Request.Context()
		before := ctx.Err()
		if resp.Body.Close(); before != nil || ctx.Err() == nil {
			t.Errorf("the attempt's context had %v before Close, and %v after", before, ctx.Err())
		}
	})
}

func TestStalledBodyDoesNotHoldUpARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := func(*http.Request) (*http.Response, error) {
			body, _ := io.Pipe()
			return &http.Response{StatusCode: 503, Body: body}, nil
		}
		lt.WantGet(t, wrap(t, lt.Script(stalled, lt.Status(200)), retry.Config{}), "200")
	})
}
