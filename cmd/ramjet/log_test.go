package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestLogThatIsNotReadBlocksNobodyAndCountsItsLosses(t *testing.T) {
	r, out := io.Pipe()
	w := &logWriter{out: out}
	line := strings.Repeat("x", 1023) + "\n"
	const lines = 3 * maxPendingLog / 1024
	for range lines {
		_, _ = io.WriteString(w, line)
	}
	go func() {
		w.flush()
		out.Close()
	}()
	got, err := io.ReadAll(r)
	must(t, err)
	accounted := bytes.Count(got, []byte(line))
	for notice := range strings.Lines(strings.ReplaceAll(string(got), line, "")) {
		var dropped int
		_, err := fmt.Sscanf(notice, "ramjet: %d lines were dropped", &dropped)
		must(t, err)
		accounted += dropped
	}
	if accounted != lines || len(got) > 2*maxPendingLog+1024 {
		t.Errorf("%d of %d lines are accounted for, in %d bytes", accounted, lines, len(got))
	}
}
