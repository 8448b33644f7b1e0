package bucket_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/internal/bucket"
)

func TestTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		local := bucket.NewLocal()
		for i, c := range []struct {
			after time.Duration
			key   string
			rate  float64
			want  time.Duration
		}{
			{0, "a", 2, 0}, {0, "a", 2, 0}, {0, "a", 2, 500 * ms},
			{0, "a", 2, 500 * ms}, // a refusal takes nothing
			{0, "b", 2, 0},
			{250 * ms, "a", 2, 250 * ms}, {250 * ms, "a", 2, 0},
			{time.Hour, "a", 2, 0}, {0, "a", 2, 0}, {0, "a", 2, 500 * ms}, // it holds only the burst
			{0, "a", 4, 250 * ms},
			{0, "a", 1e-300, 365 * 24 * time.Hour},
		} {
			time.Sleep(c.after)
			if got := local.Take(t.Context(), c.key, c.rate, 2); got != c.want {
				t.Errorf("step %d: got %v, want %v", i, got, c.want)
			}
		}
	})
}

func TestDefaultBurst(t *testing.T) {
	for rate, want := range map[float64]int{0.01: 1, 2.5: 3, 100: 100, 1e300: math.MaxInt32} {
		if got := bucket.DefaultBurst(rate); got != want {
			t.Errorf("%v: got %d, want %d", rate, got, want)
		}
	}
}
