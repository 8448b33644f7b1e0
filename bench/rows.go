//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
)

var (
	cpuHead      = []string{"Scenario", "Contestant", "req/s", "req/CPU-s", "Ramjet's ratio to it", "Target"}
	transferHead = []string{"Scenario", "Server", "Transfers/s", "Transfers/CPU-s", "Ramjet's ratio to it in transfers/s", "Target"}
	delayHead    = []string{"Scenario", "Server", "req/s", "p50", "p99", "Ramjet's ratio to it", "Target"}
	latencyHead  = []string{"Scenario", "Server", "req/s", "p50", "p99", "p99.9", "Ramjet's ratio to it in p99"}
	rampHead     = []string{"Scenario", "Server", "Most req/s", "Clients", "p95", "Errors", "CPU: server, load", "Limit", "Ramjet's ratio to it"}
	memoryHead   = []string{"Scenario", "Server", "Resident memory", "Target"}
)

// A layout returns the cells that follow a contestant's name.
type layout func(runs []result, ratio, target string) []string

// rows returns a row for each load and contestant. Only a load's first has its title.
func (c contest) rows(titles []string, all []series, cells layout) (rows [][]string) {
	for load, title := range titles {
		for _, s := range all {
			var ratio, target string
			if s.Name != c.subject {
				ratio, target = judge(c.ratios(all, load, s.Name), c.targets[s.Name])
			}
			rows = append(rows, append([]string{title, s.Name}, cells(s.Loads[load], ratio, target)...))
			title = ""
		}
	}
	return rows
}

func titleOf(name, about string) string { return "`" + name + "`: " + about }

// judge returns the cells for some rounds' ratios, and for their target unless that is 0.
func judge(ratios []float64, target float64) (ratioCell, targetCell string) {
	if len(ratios) == 0 {
		return "", ""
	}
	met := median(ratios) >= target
	ratioCell = boldUnless(met, ratioText(median(ratios)))
	if len(ratios) > 1 {
		ratioCell += fmt.Sprintf(" (%s–%s)", ratioText(slices.Min(ratios)), ratioText(slices.Max(ratios)))
	}
	if target > 0 {
		targetCell = verdict(fmt.Sprint(target), met)
	}
	return ratioCell, targetCell
}

func cpuCells(runs []result, ratio, target string) []string {
	return []string{rate(perSecond.median(runs)), rate(perCPU.median(runs)), ratio, target}
}

func (m metric) delayCells(runs []result, ratio, target string) []string {
	if ratio != "" {
		ratio += " in " + m.name
	}
	return []string{rate(perSecond.median(runs)), latency(midLatency.median(runs)), latency(tailLatency.median(runs)), ratio, target}
}

func latencyCells(runs []result, ratio, _ string) []string {
	cells := []string{rate(perSecond.median(runs))}
	for _, m := range []metric{midLatency, tailLatency, farLatency} {
		cell := latency(m.median(runs))
		if values := m.values(runs); len(values) > 1 {
			cell += fmt.Sprintf(" (%s–%s)", latency(slices.Min(values)), latency(slices.Max(values)))
		}
		cells = append(cells, cell)
	}
	return append(cells, ratio)
}

// saturated is the share of its core from which a process has no more to give.
const saturated = 0.9

func rampCells(runs []result, ratio, _ string) []string {
	r := runs[0]
	server, load := r.CPU.Seconds()/r.Elapsed.Seconds(), r.LoadCPU.Seconds()/r.Elapsed.Seconds()
	limit := "neither"
	switch {
	case server >= saturated && load >= saturated:
		limit = "both"
	case server >= saturated:
		limit = "server"
	case load >= saturated:
		limit = "load generator"
	}
	return []string{
		rate(perSecond.of(r)), strconv.Itoa(r.Clients), latency(r.P95.Seconds()), boldUnless(r.Errors == 0, strconv.Itoa(r.Errors)),
		fmt.Sprintf("%.0f%%, %.0f%%", 100*server, 100*load), limit, ratio,
	}
}
