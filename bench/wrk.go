//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

//go:embed wrk.lua
var wrkScript []byte

// wrk is the generator for HTTP/1.1.
type wrk struct{ script, cpu string }

func newWrk(dir, cpu string) (wrk, error) {
	if _, err := exec.LookPath("wrk"); err != nil {
		return wrk{}, err
	}
	w := wrk{filepath.Join(dir, "wrk.lua"), cpu}
	return w, os.WriteFile(w.script, wrkScript, 0o600)
}

func (w wrk) generate(ctx context.Context, url string, l load, d time.Duration) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, d+10*time.Second)
	defer cancel()
	args := []string{
		"-c", w.cpu, "wrk", "--threads", "1", "--script", w.script,
		"--connections", strconv.Itoa(l.conns), "--duration", strconv.Itoa(int(d.Seconds())),
	}
	for _, h := range l.headers {
		args = append(args, "--header", h)
	}
	args = append(args, url, strconv.Itoa(l.pipeline))
	if l.checkEach {
		args = append(args, l.body)
	}
	out, err := exec.CommandContext(ctx, "taskset", args...).CombinedOutput()
	if err != nil {
		return result{}, fmt.Errorf("wrk: %w: %s", err, out)
	}
	r, err := parseWrk(string(out))
	if l.pipeline > 1 {
		// wrk times whole batches but corrects for coordinated omission as if
		// they were single requests, which leaves its percentiles meaningless.
		r.P50, r.P99 = 0, 0
	}
	if strings.HasPrefix(url, "https:") {
		// Each connection's first request waits behind the others' handshakes,
		// and wrk's correction multiplies those few samples until they are the tail.
		r.P99 = 0
	}
	return r, err
}

// parseWrk reads the line that wrk.lua prints. Any failed request is an error.
func parseWrk(out string) (result, error) {
	_, line, _ := strings.Cut(out, "\nresult: ")
	var requests, us, p50, p99, connect, read, write, timeout, status int64
	_, err := fmt.Sscanf(line, "requests=%d us=%d p50=%d p99=%d connect=%d read=%d write=%d timeout=%d status=%d",
		&requests, &us, &p50, &p99, &connect, &read, &write, &timeout, &status)
	switch {
	case err != nil:
		return result{}, fmt.Errorf("wrk: no result in %q: %w", out, err)
	case connect+read+write+timeout > 0:
		return result{}, fmt.Errorf("wrk: socket errors: connect %d, read %d, write %d, timeout %d", connect, read, write, timeout)
	case status > 0:
		return result{}, fmt.Errorf("wrk: %d of %d replies had an error status", status, requests)
	case requests == 0:
		return result{}, errors.New("wrk: no request was answered")
	}
	micros := func(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
	return result{Requests: requests, Elapsed: micros(us), P50: micros(p50), P99: micros(p99)}, nil
}
