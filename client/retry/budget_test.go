package retry_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/internal/layer"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func warm(t *testing.T, rt http.RoundTripper, requests int) {
	t.Helper()
	for range requests {
		lt.WantGet(t, rt, "200")
	}
}

func TestTotalOutageAddsAFifthAndTheFloor(t *testing.T) {
	const offered, floor = 500, 10
	for name, c := range map[string]struct {
		cfg  retry.Config
		step lt.Step
	}{
		"503":        {retry.Config{}, lt.Status(503)},
		"refused":    {retry.Config{}, lt.Fail(lt.ErrDial)},
		"slow reset": {retry.Config{}, lt.After(5*time.Second, lt.Fail(lt.ErrReset))},
		"hedged":     {retry.Config{HedgeAfter: time.Second, AttemptTimeout: 5 * time.Second}, lt.Stall()},
	} {
		for _, healthy := range []int{0, 2000} {
			for _, callers := range []int{1, 20, offered} {
				lt.Run(t, fmt.Sprintf("%s, %d callers, after %d good", name, callers, healthy), func(t *testing.T) {
					o := lt.Script(lt.Status(200))
					rt := wrap(t, o, c.cfg)
					warm(t, rt, healthy)
					o.Become(c.step)
					lt.Together(callers, func() {
						for range offered / callers {
							_, _ = lt.Get(t.Context(), rt)
						}
					})
					stats := rt.Stats()
					extra := int(stats.Retries + stats.Hedges)
					if o.Want(t, offered+extra); extra > offered/5+floor || extra < offered/5 || stats.Denied == 0 {
						t.Errorf("%d requests made %+v", offered, stats)
					}
				})
			}
		}
	}
}

func TestSavingsRideOutABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const burst = 200
		o := lt.Script(lt.Status(200))
		rt := wrap(t, o, retry.Config{})
		warm(t, rt, 5*burst)
		o.Become(append(slices.Repeat([]lt.Step{lt.After(time.Second, lt.Fail(lt.ErrReset))}, burst), lt.Status(200))...)
		lt.Together(burst, func() { lt.WantGet(t, rt, "200") })
		o.Want(t, 2*burst)
	})
}

func TestWaitForSavingsIsBounded(t *testing.T) {
	for name, c := range map[string]struct{ deadline, want time.Duration }{
		"by a second":     {time.Hour, time.Second},
		"by the deadline": {time.Second, time.Second / 4},
	} {
		lt.Run(t, name, func(t *testing.T) {
			o := lt.Script(lt.Status(200))
			rt := wrap(t, o, retry.Config{BudgetFloor: 1})
			warm(t, rt, 100)
			o.Become(lt.Status(503), lt.Stall(), lt.Status(502))
			go func() { _, _ = lt.Get(t.Context(), rt) }() // spends the floor, and learns nothing
			time.Sleep(time.Second)
			start := time.Now()
			if got, err := lt.Get(lt.Within(t, c.deadline), rt); got != "502" {
				t.Errorf("got %q, %v", got, err)
			}
			lt.WantElapsed(t, start, c.want)
		})
	}
}

func TestBudgetIsPerOriginAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := lt.Script(lt.Status(503))
		rt := wrap(t, o, retry.Config{BudgetFloor: 3, BudgetRatio: 0.01})
		lt.WantGet(t, rt, "503")
		lt.WantGet(t, rt, "503")
		o.Want(t, 4+1)
		if _, err := lt.Do(rt, lt.Request(t.Context(), "GET", "https://other.test", nil)); err != nil {
			t.Fatal(err)
		}
		if o.Want(t, 4+1+4); rt.Stats().Budget >= 1 {
			t.Errorf("got %+v", rt.Stats())
		}

		time.Sleep(10 * time.Second)
		o.Become(lt.Status(200), lt.Status(503))
		lt.WantGet(t, rt, "200")
		lt.WantGet(t, rt, "503")
		o.Want(t, 1+4)
	})
}

func TestSteadyFlakinessEarnsAFifth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n atomic.Int32
		rt := wrap(t, lt.Step(func(req *http.Request) (*http.Response, error) {
			if n.Add(1)%7 == 0 {
				return nil, lt.ErrReset
			}
			return lt.Status(200)(req)
		}), retry.Config{})
		warm(t, rt, 1000)
	})
}

func TestBudgetsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := wrap(t, lt.Script(lt.Status(503), lt.Status(503), lt.Status(200)), retry.Config{BudgetFloor: 1, BudgetRatio: 0.01})
		lt.WantGet(t, rt, "503")
		for i := range layer.MaxOrigins {
			if i == layer.MaxOrigins/2-1 && rt.Stats().Budget >= 1 {
				t.Errorf("the spent budget was forgotten after only %d other origins", i)
			}
			_, _ = lt.Do(rt, lt.Request(t.Context(), "GET", fmt.Sprintf("https://%d.test", i), nil))
		}
		if stats := rt.Stats(); stats.Budget < 1 {
			t.Errorf("the spent budget is still kept: %+v", stats)
		}
	})
}

func TestSavingsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := wrap(t, lt.Status(200), retry.Config{BudgetRatio: 100})
		if warm(t, rt, 20); rt.Stats().Budget != 1000+10 {
			t.Errorf("got %+v, want 1,000 and the floor", rt.Stats())
		}
	})
}
