//go:build linux

package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func duel(rival string, ours, theirs int64) record {
	return record{Series: []series{{"ramjet", [][]result{runsOf(ours)}}, {rival, [][]result{runsOf(theirs)}}}}
}

func TestEveryScenarioIsInOneSection(t *testing.T) {
	var got []string
	for _, s := range sections {
		for _, e := range s.experiments() {
			got = append(got, e.name)
		}
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(scenarioNames())); !slices.Equal(got, want) {
		t.Errorf("the sections have %v, want %v", got, want)
	}
}

func TestPageKeepsItsProse(t *testing.T) {
	old := "first\n<!-- begin setup -->stale<!-- end setup -->\n"
	for _, s := range sections {
		old += "about " + s.name + "\n<!-- begin " + s.name + " -->\nstale\n<!-- end " + s.name + " -->\n"
	}
	all := results{"plain": duel("fasthttp", 3000, 1000)}
	page, err := all.page(old + "last")
	if err != nil || strings.Contains(page, "stale") {
		t.Fatalf("got %v and %s", err, page)
	}
	for _, want := range []string{"first\n", "about ramp\n", "\nlast", "| 3.00 | 1.5 |", "Not measured: `json`"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in %s", want, page)
		}
	}
	if again, err := all.page(page); err != nil || again != page {
		t.Errorf("the second time: got %v and %s", err, again)
	}
	if _, err := all.page(strings.Replace(old, "<!-- end ramp -->", "", 1)); err == nil {
		t.Error("a block with no end was accepted")
	}
}

func TestPublishedFiguresAreThoseRecorded(t *testing.T) {
	all, err := loadResults(resultsFile)
	if err != nil {
		t.Fatal(err)
	}
	read := func(file string) string {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if page, err := all.page(read(pageFile)); err != nil || page != read(pageFile) || chart(all.bars()) != read(chartFile) {
		t.Errorf("the page or the chart is out of date (error %v): go run . -write -rounds 0", err)
	}
}

func TestResultsSurviveTheirFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), resultsFile)
	want := results{"plain": duel("fasthttp", 3, 1), "h3": duel("quic-go", 5, 7)}
	if err := want.save(file); err != nil {
		t.Fatal(err)
	}
	if got, err := loadResults(file); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestChartIncludesTheWorstRow(t *testing.T) {
	all := results{"plain": duel("fasthttp", 30, 10), "json": duel("fasthttp", 9, 10), "churn": duel("fasthttp", 7, 10)}
	bars := all.bars()
	want := []bar{{"HTTP/1.1, plain GET", "fasthttp", []float64{3}}, {"Weakest vs Go: churn", "fasthttp", []float64{0.7}}}
	if !reflect.DeepEqual(bars, want) {
		t.Errorf("got %v, want %v", bars, want)
	}
	svg := chart(bars)
	if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil || strings.Count(svg, `class="loss"`) != 1 {
		t.Errorf("got %v and %s", err, svg)
	}
}

func TestStepsAreSetAgainstTheirRivals(t *testing.T) {
	const out = "goos: linux\nBenchmarkParse/GET/ramjet \t1000\t 40.0 ns/op\t0 B/op\nBenchmarkParse/GET/fasthttp \t500\t 60 ns/op\n" +
		"BenchmarkParse/GET/nethttp \t10\t 1200 ns/op\nBenchmarkStream \t10\t 230 ns/op\nPASS\n"
	got := microRows(addMicro(addMicro(nil, out), out))
	want := [][]string{
		{"Parse/GET", "40 ns", "fasthttp", "60 ns", "**1.50** (1.50–1.50)", "**2: missed**", "1,200 ns"},
		{"Stream", "230 ns", "", "", "", "", ""},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
