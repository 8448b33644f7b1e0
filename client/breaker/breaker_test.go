package breaker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/internal/layer"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

const pause = 5*time.Second + 1 // just over the default OpenFor

func wrap(t *testing.T, next http.RoundTripper, cfg breaker.Config) *breaker.Transport {
	t.Helper()
	rt, err := breaker.New(next, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

func offer(t *testing.T, rt http.RoundTripper, n int) {
	for range n {
		_, _ = lt.Get(t.Context(), rt)
	}
}

func wantStats(t *testing.T, rt *breaker.Transport, want breaker.Stats) {
	t.Helper()
	if got := rt.Stats(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// opened returns a circuit that has just opened, before an origin that then takes steps.
func opened(t *testing.T, steps ...lt.Step) (*breaker.Transport, *lt.Origin) {
	o := lt.Script(lt.Status(500))
	rt := wrap(t, o, breaker.Config{})
	offer(t, rt, 20)
	wantStats(t, rt, breaker.Stats{Opened: 1, Open: 1})
	o.Become(steps...)
	return rt, o
}

func TestOpenCircuitRefusesOnlyItsOrigin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, o := opened(t, lt.Status(200))
		body := lt.NewBody("content")
		_, err := lt.Do(rt, lt.Request(t.Context(), "POST", lt.URL, body))
		lt.WantError(t, err, breaker.ErrOpen, 1, false)
		body.WantClosed(t)
		for url, open := range map[string]bool{"https://ORIGIN.test:443": true, "http://origin.test": false, "https://origin.test:444": false, "https://other.test": false} {
			if _, err := lt.Do(rt, lt.Request(t.Context(), "GET", url, nil)); errors.Is(err, breaker.ErrOpen) != open {
				t.Errorf("%s: got %v", url, err)
			}
		}
		o.Want(t, 3)
		wantStats(t, rt, breaker.Stats{Opened: 1, Rejected: 2, Open: 1})
	})
}

func TestWhatCountsAsFailure(t *testing.T) {
	plain := func(t *testing.T) *http.Request { return lt.Request(t.Context(), "GET", lt.URL, nil) }
	closedUnderRead := func(req *http.Request) (*http.Response, error) {
		req.Body.Close()
		_, _ = req.Body.Read(make([]byte, 1))
		return nil, lt.ErrReset
	}
	brokenUpload := func(t *testing.T) *http.Request {
		return lt.Request(t.Context(), "PUT", lt.URL, iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	for name, c := range map[string]struct {
		step    lt.Step
		request func(*testing.T) *http.Request
		opens   bool
	}{
		"500": {lt.Status(500), plain, true}, "502": {lt.Status(502), plain, true}, "504": {lt.Status(504), plain, true},
		"404": {lt.Status(404), plain, false}, "429": {lt.Status(429), plain, false}, "501": {lt.Status(501), plain, false},
		"refused":            {lt.Fail(lt.ErrDial), plain, true},
		"slower than Window": {lt.After(time.Minute, lt.Fail(lt.ErrReset)), plain, true},
		"rate limit":         {lt.Fail(&layer.Error{Phase: layer.PhaseRateLimit, Err: lt.ErrReset}), plain, false},
		"broken upload":      {lt.Status(200), brokenUpload, false},
		"upload cut off":     {closedUnderRead, brokenUpload, true},
		"cancelled":          {lt.Stall(), func(t *testing.T) *http.Request { return plain(t).WithContext(lt.CancelledAfter(t, time.Second)) }, false},
		"deadline":           {lt.Stall(), func(t *testing.T) *http.Request { return plain(t).WithContext(lt.Within(t, time.Second)) }, true},
		"deadline with a cause": {lt.Stall(), func(t *testing.T) *http.Request {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errors.New("too slow"))
			t.Cleanup(cancel)
			return plain(t).WithContext(ctx)
		}, true},
	} {
		lt.Run(t, name, func(t *testing.T) {
			rt := wrap(t, c.step, breaker.Config{})
			lt.Together(50, func() { _, _ = lt.Do(rt, c.request(t)) })
			if stats := rt.Stats(); (stats.Opened == 1) != c.opens {
				t.Errorf("got %+v", stats)
			}
		})
	}
}

func TestIsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := lt.Script(lt.Status(500), lt.Status(429))
		rt := wrap(t, o, breaker.Config{MinRequests: 1, IsFailure: func(resp *http.Response, _ error) bool { return resp.StatusCode == 429 }})
		offer(t, rt, 5)
		o.Want(t, 2)
	})
}

func TestRatioIsTakenOverTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := lt.Script(lt.Status(500))
		rt := wrap(t, o, breaker.Config{})
		offer(t, rt, 19)
		time.Sleep(11 * time.Second)
		o.Become(lt.Status(200))
		offer(t, rt, 30)
		o.Become(lt.Status(500))
		offer(t, rt, 40)
		o.Want(t, 30)
	})
}

func TestOnePercentNeverOpens(t *testing.T) {
	for name, c := range map[string]struct {
		callers, each int
		good          lt.Step
	}{
		"one caller":                    {1, 10_000, lt.After(10*time.Millisecond, lt.Status(200))},
		"sparse":                        {1, 500, lt.After(time.Minute, lt.Status(200))},
		"many callers":                  {100, 50, lt.After(10*time.Millisecond, lt.Status(200))},
		"failures end before successes": {3000, 1, lt.After(time.Second, lt.Status(200))},
	} {
		lt.Run(t, name, func(t *testing.T) {
			var n atomic.Int32
			rt := wrap(t, lt.Step(func(req *http.Request) (*http.Response, error) {
				if n.Add(1)%100 == 1 {
					return nil, lt.ErrReset
				}
				return c.good(req)
			}), breaker.Config{})
			lt.Together(c.callers, func() { offer(t, rt, c.each) })
			wantStats(t, rt, breaker.Stats{})
		})
	}
}

func TestProbes(t *testing.T) {
	lt.Run(t, "are bounded, and close the circuit", func(t *testing.T) {
		rt, o := opened(t, lt.After(time.Second, lt.Status(200)))
		time.Sleep(pause)
		lt.Together(50, func() { offer(t, rt, 1) })
		o.Want(t, 3)
		wantStats(t, rt, breaker.Stats{Opened: 1, Rejected: 47})
	})
	lt.Run(t, "that fail open it again", func(t *testing.T) {
		rt, o := opened(t, lt.Status(200), lt.Status(503))
		time.Sleep(pause)
		offer(t, rt, 5)
		o.Want(t, 2)
		wantStats(t, rt, breaker.Stats{Opened: 2, Rejected: 3, Open: 1})
	})
	lt.Run(t, "that are cancelled give up their places", func(t *testing.T) {
		rt, _ := opened(t, lt.After(time.Second, lt.Status(200)))
		time.Sleep(pause)
		lt.Together(3, func() { _, _ = lt.Get(lt.CancelledAfter(t, time.Millisecond), rt) })
		offer(t, rt, 3)
		wantStats(t, rt, breaker.Stats{Opened: 1})
	})
	lt.Run(t, "that hang give up their places", func(t *testing.T) {
		rt, _ := opened(t, lt.Stall(), lt.Stall(), lt.Stall(), lt.Status(200))
		time.Sleep(pause)
		go lt.Together(3, func() { offer(t, rt, 1) })
		time.Sleep(10*time.Second + pause)
		offer(t, rt, 3)
		wantStats(t, rt, breaker.Stats{Opened: 2})
	})
	lt.Run(t, "let back an origin that is slower than Window", func(t *testing.T) {
		rt, _ := opened(t, lt.After(time.Minute, lt.Status(200)))
		time.Sleep(pause)
		offer(t, rt, 4)
		wantStats(t, rt, breaker.Stats{Opened: 2})
	})
}

func TestStragglerIsNoProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := wrap(t, lt.Script(lt.After(time.Minute, lt.Status(200)), lt.Status(500)), breaker.Config{MinRequests: 1, Probes: 1})
		go offer(t, rt, 1)
		synctest.Wait()
		offer(t, rt, 1)
		time.Sleep(time.Hour)
		wantStats(t, rt, breaker.Stats{Opened: 1, Open: 1})
	})
}

func TestOriginsAreBounded(t *testing.T) {
	rt := wrap(t, lt.Status(500), breaker.Config{MinRequests: 1})
	const origins = layer.MaxOrigins + 100
	for i := range origins {
		_, _ = lt.Do(rt, lt.Request(t.Context(), "GET", fmt.Sprintf("https://%d.test", i), nil))
	}
	if stats := rt.Stats(); stats.Opened != origins || stats.Open > layer.MaxOrigins {
		t.Errorf("got %+v", stats)
	}
}

func TestConfigErrorsNameTheField(t *testing.T) {
	for field, cfgs := range map[string][]breaker.Config{
		"MinRequests": {{MinRequests: -1}}, "Window": {{Window: -1}}, "OpenFor": {{OpenFor: -1}}, "Probes": {{Probes: -1}},
		"FailureRatio": {{FailureRatio: -1}, {FailureRatio: 50}, {FailureRatio: math.NaN()}},
	} {
		for _, cfg := range cfgs {
			if _, err := breaker.New(nil, cfg); err == nil || !strings.HasPrefix(err.Error(), "breaker: Config."+field+" ") {
				t.Errorf("%s: got %v", field, err)
			}
		}
	}
}
