//go:build linux

package main

import "testing"

func TestParseStatus(t *testing.T) {
	const status = "Name:\tbench\nVmHWM:\t   20480 kB\nVmRSS:\t    1024 kB\n"
	for field, want := range map[string]int64{"VmHWM": 20 << 20, "VmRSS": 1 << 20} {
		if got, err := parseStatus(status, field); err != nil || got != want {
			t.Errorf("%s = %d, %v; want %d", field, got, err, want)
		}
	}
	if _, err := parseStatus(status, "VmSwap"); err == nil {
		t.Error("a missing field gave no error")
	}
}
