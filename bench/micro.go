//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	microPackage = "github.com/ramjet/ramjet/bench/micro"
	microTarget  = 2
)

// microRivals are those that a step's target is set against.
var microRivals = []string{"fasthttp", "xnet"}

var microExperiment = experiment{
	name: "micro", about: "single steps with no sockets, from ./micro",
	measure: (*harness).measureMicro,
	head:    []string{"Step", "Time", "Rival", "Its time", "Ratio", "Target", "net/http"},
	rows:    microRows,
}

// measureMicro runs all the benchmarks once in each round, so that rivals take turns.
func (h *harness) measureMicro(ctx context.Context) (all []series, err error) {
	program := filepath.Join(h.dir, "micro.test")
	if out, err := exec.CommandContext(ctx, "go", "test", "-c", "-o", program, microPackage).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	for range h.rounds {
		command := []string{program, "-test.run", "^$", "-test.bench", ".", "-test.cpu", "1", "-test.benchtime", (h.duration / 5).String()}
		out, err := pinned(ctx, h.serverCPU, command).CombinedOutput()
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, out)
		}
		all = addMicro(all, string(out))
	}
	return all, nil
}

// addMicro adds the output of "go test -bench" as a round.
func addMicro(all []series, out string) []series {
	for line := range strings.Lines(out) {
		var (
			name string
			n    int64
			each float64
		)
		if _, err := fmt.Sscanf(line, "Benchmark%s %d %g ns/op", &name, &n, &each); err != nil {
			continue
		}
		i := slices.IndexFunc(all, func(s series) bool { return s.Name == name })
		if i < 0 {
			i, all = len(all), append(all, series{name, make([][]result, 1)})
		}
		all[i].Loads[0] = append(all[i].Loads[0], result{Requests: n, Elapsed: time.Duration(each * float64(n))})
	}
	return all
}

// microRows returns a row for each of Ramjet's benchmarks, with its neighbours' figures.
func microRows(all []series) (rows [][]string) {
	took := func(name string) string {
		runs := runsBy(all, name, 0)
		if runs == nil {
			return ""
		}
		return count(1e9/perSecond.median(runs)) + " ns"
	}
	for _, s := range all {
		step, who := path.Split(s.Name)
		if who == "nethttp" || slices.Contains(microRivals, who) {
			continue
		}
		row := []string{strings.TrimSuffix(s.Name, "/ramjet"), took(s.Name), "", "", "", "", took(step + "nethttp")}
		for _, rival := range microRivals {
			if c := (contest{subject: s.Name, metric: perSecond}); took(step+rival) != "" && strings.HasPrefix(who, "ramjet") {
				row[2], row[3] = rival, took(step+rival)
				row[4], row[5] = judge(c.ratios(all, 0, step+rival), microTarget)
			}
		}
		rows = append(rows, row)
	}
	return rows
}
