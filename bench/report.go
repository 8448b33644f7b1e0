//go:build linux

package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

var (
	speedHead  = []string{"Scenario", "Server", "req/s", "req/CPU-s", "p50", "p99", "Ratio (least to most)", "Target"}
	memoryHead = []string{"Scenario", "Server", "Resident memory", "Target"}
)

func preamble(o options) string {
	s := fmt.Sprintf("%s %s/%s. Rounds: %d of %v (HTTP/1.1 over TLS: three times as long). Speeds are medians;\n"+
		"a ratio is the median of the rounds' ratios to the baseline, and above 1 is better, for p99 too.",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, o.rounds, o.duration)
	if o.profileDir != "" {
		s += " The servers were being profiled, which slows them."
	}
	return s
}

// A table is written in Markdown a few rows at a time, so that a long
// measurement shows its figures as it goes.
type table struct {
	head  []string
	begun bool
}

// format returns rows as text, after the head if they are the first.
func (t *table) format(rows [][]string) string {
	var b strings.Builder
	line := func(cells []string) { b.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	if len(rows) > 0 && !t.begun {
		t.begun = true
		b.WriteString("\n")
		line(t.head)
		b.WriteString(strings.Repeat("|---", len(t.head)) + "|\n")
	}
	for _, row := range rows {
		line(row)
	}
	return b.String()
}

// speedRows returns a row for each load and server.
func speedRows(sc scenario, subject, baseline string, all []series) [][]string {
	base := slices.IndexFunc(all, func(s series) bool { return s.server == baseline })
	var rows [][]string
	for i, l := range sc.loads {
		name := sc.name
		if l.label != "" {
			name += ", " + l.label
		}
		for _, s := range all {
			runs := s.loads[i]
			var cpu, ratio, target string
			if len(sc.loads) == 1 { // CPU time cannot be divided between loads
				cpu = rate(perCPU.median(runs))
			}
			if s.server == baseline {
				ratio = "baseline"
			} else if base >= 0 {
				ratios := sc.metric.ratios(runs, all[base].loads[i])
				ratio = fmt.Sprintf("%.2f (%.2f to %.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
				if s.server == subject && sc.target > 0 {
					target = verdict(fmt.Sprintf("%g in %s", sc.target, sc.metric.name), median(ratios) >= sc.target)
				}
			}
			rows = append(rows, []string{
				name, s.server, rate(perSecond.median(runs)), cpu,
				latency(midLatency.median(runs)), latency(tailLatency.median(runs)), ratio, target,
			})
		}
	}
	return rows
}

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}

// count rounds v and groups its thousands.
func count(v float64) string {
	s := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// rate keeps a decimal where whole numbers would be too coarse.
func rate(v float64) string {
	if v < 100 {
		return fmt.Sprintf("%.1f", v)
	}
	return count(v)
}

func latency(seconds float64) string {
	switch {
	case seconds == 0:
		return ""
	case seconds < 1e-3:
		return fmt.Sprintf("%.0f us", seconds*1e6)
	}
	return fmt.Sprintf("%.2f ms", seconds*1e3)
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return count(float64(bytes)) + " B"
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
