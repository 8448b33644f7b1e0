//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
)

// The files that -write keeps, from this module's folder.
const (
	resultsFile = "results.json"
	pageFile    = "../docs/benchmarks.md"
	chartFile   = "../docs/benchmarks.svg"
)

// results are the latest run of each scenario, by its name.
type results map[string]record

// A record is a scenario's raw figures. Times are in nanoseconds.
type record struct {
	Setup  setup
	Series []series
}

func loadResults(file string) (results, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	all := results{}
	return all, json.Unmarshal(text, &all)
}

// save gives each scenario a line, so that a diff shows which were measured again.
func (all results) save(file string) error {
	var lines [][]byte
	for _, name := range slices.Sorted(maps.Keys(all)) {
		line, err := json.Marshal(all[name])
		if err != nil {
			return err
		}
		lines = append(lines, fmt.Appendf(nil, "\n%q: %s", name, line))
	}
	return writeFile(file, fmt.Sprintf("{%s\n}\n", bytes.Join(lines, []byte(","))))
}

// publish regenerates the page and the chart.
func (all results) publish() error {
	old, err := os.ReadFile(pageFile)
	if err != nil {
		return err
	}
	page, err := all.page(string(old))
	if err != nil {
		return fmt.Errorf("%s: %w", pageFile, err)
	}
	if err := writeFile(pageFile, page); err != nil {
		return err
	}
	return writeFile(chartFile, chart(all.bars()))
}

func writeFile(file, text string) error { return os.WriteFile(file, []byte(text), 0o644) }
