//go:build linux

package main

import "slices"

// A metric is the figure that a scenario's target is about.
type metric struct {
	name  string
	of    func(result) float64
	lower bool // less is better
}

var (
	perSecond   = metric{name: "req/s", of: func(r result) float64 { return float64(r.Requests) / r.Elapsed.Seconds() }}
	perCPU      = metric{name: "req/CPU-s", of: func(r result) float64 { return float64(r.Requests) / r.CPU.Seconds() }}
	midLatency  = metric{name: "p50", of: func(r result) float64 { return r.P50.Seconds() }, lower: true}
	tailLatency = metric{name: "p99", of: func(r result) float64 { return r.P99.Seconds() }, lower: true}
	farLatency  = metric{name: "p99.9", of: func(r result) float64 { return r.P999.Seconds() }, lower: true}
)

// median returns the metric's median over some runs.
func (m metric) median(runs []result) float64 { return median(m.values(runs)) }

func (m metric) values(runs []result) []float64 {
	values := make([]float64, len(runs))
	for i, r := range runs {
		values[i] = m.of(r)
	}
	return values
}

// ratios compares runs with the baseline's, round by round, so that a slow
// minute on the machine cancels out. Above 1 is better for every metric.
func (m metric) ratios(runs, baseline []result) []float64 {
	ratios := make([]float64, min(len(runs), len(baseline)))
	for i := range ratios {
		a, b := m.of(runs[i]), m.of(baseline[i])
		if m.lower {
			a, b = b, a
		}
		ratios[i] = a / b
	}
	return ratios
}

// median needs at least one value.
func median[T ~int64 | ~float64](values []T) T {
	s := slices.Sorted(slices.Values(values))
	return (s[(len(s)-1)/2] + s[len(s)/2]) / 2
}

// turns returns the order in which n servers run in a round. It reverses every
// round, so that a steady drift in the machine's speed favours none of them.
func turns(n, round int) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	if round%2 == 1 {
		slices.Reverse(order)
	}
	return order
}
