//go:build linux

package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

func preamble(o options) string {
	s := fmt.Sprintf("%s %s/%s. Rounds: %d of %v. Figures are medians. A ratio is the median of the rounds'\n"+
		"ratios, with the least and the most, and above 1 Ramjet is the better, in latency too.",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, o.rounds, o.duration)
	if o.profileDir != "" {
		s += " The servers were being profiled, which slows them."
	}
	return s
}

// A table is written in Markdown a few rows at a time, so that a long
// measurement shows its figures as it goes.
type table struct{ head []string }

// format returns rows as text, and begins a table first if their head is a new one.
func (t *table) format(head []string, rows [][]string) (text string) {
	if len(rows) > 0 && !slices.Equal(t.head, head) {
		t.head = head
		text = "\n" + tableLine(head) + strings.Repeat("|---", len(head)) + "|\n"
	}
	for _, row := range rows {
		text += tableLine(row)
	}
	return text
}

func tableLine(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func verdict(target string, met bool) string {
	if met {
		return target
	}
	return "**" + target + ": missed**"
}

func boldUnless(good bool, text string) string {
	if good {
		return text
	}
	return "**" + text + "**"
}

func ratioText(v float64) string {
	if v < 10 {
		return fmt.Sprintf("%.2f", v)
	}
	return fmt.Sprintf("%.1f", v)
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
