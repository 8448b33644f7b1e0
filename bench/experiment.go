//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
)

// An experiment is a scenario of any kind, as the command sees it.
type experiment struct {
	name, about string
	measure     func(*harness, context.Context) ([]series, error)
	head        []string
	rows        func([]series) [][]string
	contest     contest // zero if its figures are not ratios
}

// A section is a block of tables in docs/benchmarks.md.
type section struct{ name, scenarios string }

var sections = []section{
	{"http1", "plain,json,params,pipeline,tls,single*,churn,gin*"},
	{"blocking", "wait*,backend*"},
	{"memory", "idle,upload,download"},
	{"http2", "h2-*"},
	{"ramp", "ramp-*"},
	{"latency", "latency"},
	{"middleware", "middleware,files-*"},
	{"websocket", "ws-*,h3"},
	{"client", "client,client-single,client-headers,client-roundtrip,client-h2"},
	{"layers", "client-cache,client-layers,gateway"},
	{"steps", "micro"},
}

func sectionNames() (all []string) {
	for _, s := range sections {
		all = append(all, s.name)
	}
	return all
}

// experiments returns the section's, those that share a table side by side.
func (s section) experiments() []experiment {
	var chosen []string
	if err := names(&chosen, scenarioNames())(s.scenarios); err != nil {
		panic(err)
	}
	return slices.DeleteFunc(experiments(), func(e experiment) bool { return !slices.Contains(chosen, e.name) })
}

func experiments() (all []experiment) {
	for _, sc := range scenarios {
		all = append(all, sc.experiment())
	}
	for _, sc := range clientScenarios {
		all = append(all, sc.experiment())
	}
	for _, sc := range memoryScenarios {
		all = append(all, sc.experiment())
	}
	return append(all, microExperiment)
}

func scenarioNames() (all []string) {
	for _, e := range experiments() {
		all = append(all, e.name)
	}
	return all
}

// A contest says whom a subject is compared with, and by what.
type contest struct {
	subject, baseline string
	metric            metric
	targets           targets
}

// targets are the least ratios of a subject to others, by their names.
type targets map[string]float64

// minorRounds is the most rounds for a contestant that no target depends on.
const minorRounds = 2

func (c contest) minor(name string) bool {
	return name != c.subject && name != c.baseline && c.targets[name] == 0
}

// ratios returns the subject's ratio to another in each round that both ran.
func (c contest) ratios(all []series, load int, other string) []float64 {
	return c.metric.ratios(runsBy(all, c.subject, load), runsBy(all, other, load))
}

func runsBy(all []series, name string, load int) []result {
	for _, s := range all {
		if s.Name == name && load < len(s.Loads) {
			return s.Loads[load]
		}
	}
	return nil
}

// inTurns fills in one or more loads' series by having the contestants take turns.
func (h *harness) inTurns(title string, c contest, names []string, rounds int, run func(i int) ([]result, error)) ([]series, error) {
	all := make([]series, len(names))
	for round := range rounds {
		for _, i := range turns(len(names), round) {
			if round >= minorRounds && h.servers == nil && c.minor(names[i]) {
				continue
			}
			results, err := run(i)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", names[i], err)
			}
			if round == 0 {
				all[i] = series{names[i], make([][]result, len(results))}
			}
			for l, r := range results {
				all[i].Loads[l] = append(all[i].Loads[l], r)
				h.logf("%s, round %d, %s: %d requests in %v, CPU %v, p99 %v", title, round+1, names[i], r.Requests, r.Elapsed, r.CPU, r.P99)
			}
		}
	}
	return all, nil
}
