//go:build linux

package main

import "testing"

func TestSpeedTable(t *testing.T) {
	sc := scenario{name: "plain", loads: only(plainGET), metric: perCPU, target: 1.5}
	ours := series{"ramjet", [][]result{runsOf(1400, 2600, 4800)}}
	theirs := series{"fasthttp", [][]result{runsOf(1000, 2000, 3000)}}
	tab := &table{head: speedHead}

	got := tab.format(speedRows(sc, "ramjet", "fasthttp", []series{ours, theirs}))
	want := `
| Scenario | Server | req/s | req/CPU-s | p50 | p99 | Ratio (least to most) | Target |
|---|---|---|---|---|---|---|---|
| plain | ramjet | 2,600 | 5,200 | 500 us | 2.00 ms | 1.40 (1.30 to 1.60) | 1.5 in req/CPU-s: **missed** |
| plain | fasthttp | 2,000 | 4,000 | 500 us | 2.00 ms | baseline |  |
`
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	got = tab.format(speedRows(sc, "ramjet", "fasthttp", []series{ours}))
	if want := "| plain | ramjet | 2,600 | 5,200 | 500 us | 2.00 ms |  |  |\n"; got != want {
		t.Errorf("without the baseline: got %q, want %q", got, want)
	}
}

func TestCount(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 999: "999", 999.6: "1,000", 1234567: "1,234,567", -123: "-123"} {
		if got := count(v); got != want {
			t.Errorf("count(%v) = %q, want %q", v, got, want)
		}
	}
}
