package retry_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func TestHedging(t *testing.T) {
	const s = time.Second
	ok := lt.Status(200)
	deaf := func(req *http.Request) (*http.Response, error) {
		time.Sleep(10 * s)
		return lt.Status(201)(req)
	}
	for name, c := range map[string]struct {
		method   string
		floor    int
		steps    []lt.Step
		want     string
		took     time.Duration
		requests int
	}{
		"a quick answer needs none":   {"GET", 0, []lt.Step{ok}, "200", 0, 1},
		"the hedge wins":              {"GET", 0, []lt.Step{lt.Stall(), ok}, "200", 2 * s, 2},
		"the first wins":              {"GET", 0, []lt.Step{lt.After(3*s, ok), lt.Stall()}, "200", 3 * s, 2},
		"a late loser is closed":      {"GET", 0, []lt.Step{deaf, ok}, "200", 2 * s, 2},
		"a failed hedge spoils none":  {"GET", 0, []lt.Step{lt.After(9*s, ok), lt.Status(503)}, "200", 9 * s, 2},
		"within MaxRetries":           {"GET", 0, []lt.Step{lt.After(99*s, ok)}, "200", 99 * s, 4},
		"within the budget":           {"GET", 1, []lt.Step{lt.After(99*s, ok)}, "200", 99 * s, 2},
		"a response outranks a reset": {"GET", 1, []lt.Step{lt.After(3*s, lt.Fail(lt.ErrReset)), lt.Status(503)}, "503", 3 * s, 2},
		"each has the whole body":     {"PUT", 0, []lt.Step{lt.Stall(), ok}, "200", 2 * s, 2},
		"never a POST":                {"POST", 0, []lt.Step{lt.After(9*s, ok)}, "200", 9 * s, 1},
	} {
		lt.Run(t, name, func(t *testing.T) {
			o, start := lt.Script(c.steps...), time.Now()
			rt := wrap(t, o, retry.Config{HedgeAfter: 2 * s, BudgetFloor: c.floor})
			got, err := lt.Do(rt, lt.Request(context.Background(), c.method, lt.URL, strings.NewReader(" content")))
			if got != c.want+" content" {
				t.Errorf("got %q, %v", got, err)
			}
			lt.WantElapsed(t, start, c.took)
			time.Sleep(time.Minute) // a loser that was not cancelled is then still there, which fails the test
			o.Want(t, c.requests)
			if stats := rt.Stats(); stats.Hedges != uint64(c.requests-1) || stats.Retries != 0 {
				t.Errorf("got %+v", stats)
			}
		})
	}
}

func TestCancellationEndsAllHedges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := lt.Get(lt.CancelledAfter(t, 5*time.Second), wrap(t, lt.Stall(), retry.Config{HedgeAfter: 2 * time.Second}))
		lt.WantError(t, err, context.Canceled, 3, true)
	})
}

func TestPanicBeneathAHedgeIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := lt.Step(func(*http.Request) (*http.Response, error) { panic("broken") })
		if _, err := lt.Get(t.Context(), wrap(t, broken, retry.Config{HedgeAfter: time.Second})); err == nil || !strings.Contains(err.Error(), "panic: broken") {
			t.Errorf("got %v", err)
		}
	})
}
