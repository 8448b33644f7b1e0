//go:build linux

package main

import (
	"slices"
	"testing"
	"time"
)

// runsOf returns one-second runs that each used half a second of CPU.
func runsOf(requests ...int64) []result {
	var runs []result
	for _, n := range requests {
		runs = append(runs, result{Requests: n, Elapsed: time.Second, P50: 500 * time.Microsecond, P99: 2 * time.Millisecond, CPU: time.Second / 2})
	}
	return runs
}

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{7: {7}, 2: {9, 1, 2}, 2.5: {4, 1, 3, 2}} {
		before := slices.Clone(values)
		if got := median(values); got != want || !slices.Equal(values, before) {
			t.Errorf("median(%v) = %v and left %v; want %v", before, got, values, want)
		}
	}
}

func TestRatiosArePairedByRound(t *testing.T) {
	got := perCPU.ratios(runsOf(200, 100, 300), runsOf(100, 50, 600))
	if want := []float64{2, 2, 0.5}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLowerLatencyGivesAHigherRatio(t *testing.T) {
	got := tailLatency.ratios([]result{{P99: time.Second}}, []result{{P99: 4 * time.Second}})
	if got[0] != 4 {
		t.Errorf("got %v, want 4", got[0])
	}
}

func TestTurnsAlternate(t *testing.T) {
	for round, want := range [][]int{{0, 1, 2}, {2, 1, 0}, {0, 1, 2}} {
		if got := turns(3, round); !slices.Equal(got, want) {
			t.Errorf("round %d: got %v, want %v", round, got, want)
		}
	}
}
