//go:build linux

package main

import "testing"

func TestEachRivalHasItsRatioAndTarget(t *testing.T) {
	e := scenario{name: "x", about: "y", loads: only(plainGET), lineup: h1All, metric: perCPU, target: 1.5, also: nearCeiling}.experiment()
	ours := series{"ramjet", [][]result{runsOf(1400, 2600, 4800)}}
	theirs := series{"fasthttp", [][]result{runsOf(1000, 2000, 3000)}}
	minor := series{"nethttp", [][]result{runsOf(700, 650)}}
	ceiling := series{cannedName, [][]result{runsOf(1400, 2600, 6000)}}
	var tab table

	got := tab.format(e.head, e.rows([]series{ours, theirs, minor, ceiling}))
	want := `
| Scenario | Contestant | req/s | req/CPU-s | Ramjet's ratio to it | Target |
|---|---|---|---|---|---|
| ` + "`x`" + `: y | ramjet | 2,600 | 5,200 |  |  |
|  | fasthttp | 2,000 | 4,000 | **1.40** (1.30–1.60) | **1.5: missed** |
|  | nethttp | 675 | 1,350 | 3.00 (2.00–4.00) |  |
|  | canned | 2,600 | 5,200 | 1.00 (0.80–1.00) | 0.9 |
`
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	got = tab.format(e.head, e.rows([]series{theirs}))
	if want := "| `x`: y | fasthttp | 2,000 | 4,000 |  |  |\n"; got != want {
		t.Errorf("without the subject: got %q, want %q", got, want)
	}
}

func TestCount(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 999: "999", 999.6: "1,000", 1234567: "1,234,567", -123: "-123"} {
		if got := count(v); got != want {
			t.Errorf("count(%v) = %q, want %q", v, got, want)
		}
	}
}
