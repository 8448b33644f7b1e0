//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

const wrkOutput = `Running 1s test @ http://127.0.0.1:8080/plain
  1 threads and 256 connections
Requests/sec:  50000.00
result: requests=50500 us=1010000 p50=812 p99=4100 connect=0 read=0 write=0 timeout=0 status=0
`

func TestParseWrk(t *testing.T) {
	want := result{Requests: 50500, Elapsed: 1010 * time.Millisecond, P50: 812 * time.Microsecond, P99: 4100 * time.Microsecond}
	if got, err := parseWrk(wrkOutput); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestParseWrkGivesNoFigureForAFailedRun(t *testing.T) {
	for _, tt := range []struct{ old, new, want string }{
		{"connect=0", "connect=1", "connect 1"},
		{"read=0", "read=2", "read 2"},
		{"write=0", "write=3", "write 3"},
		{"timeout=0", "timeout=4", "timeout 4"},
		{"status=0", "status=5", "5 of 50500"},
		{"requests=50500", "requests=0", "no request"},
		{" status=0", "", "no result"},
		{"result: ", "", "no result"},
	} {
		_, err := parseWrk(strings.Replace(wrkOutput, tt.old, tt.new, 1))
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("with %q for %q: got error %v, want %q", tt.new, tt.old, err, tt.want)
		}
	}
}
