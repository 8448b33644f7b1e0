//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// transfersPerSecond turns a run's length into a number of large transfers. They
// are counted out, since one cut off by the clock would be a large error.
const transfersPerSecond = 8

// h2load is the generator for HTTP/2. It gives no percentiles short of logging
// every request, which would slow it.
type h2load struct{ dir, cpu string }

func newH2load(dir, cpu string) (h2load, error) {
	_, err := exec.LookPath("h2load")
	return h2load{dir, cpu}, err
}

func (h h2load) generate(ctx context.Context, url string, l load, d time.Duration) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*d+30*time.Second)
	defer cancel()
	args := []string{
		"-c", h.cpu, "h2load", "--threads", "1", "--npn-list", "h2",
		"--clients", strconv.Itoa(l.conns), "--max-concurrent-streams", strconv.Itoa(l.streams),
	}
	if seconds := int(d.Seconds()); l.upload+l.download > 0 {
		args = append(args, "--requests", strconv.Itoa(seconds*transfersPerSecond))
	} else {
		args = append(args, "--duration", strconv.Itoa(seconds))
	}
	if l.upload > 0 {
		file := filepath.Join(h.dir, "upload")
		if err := writeZeros(file, l.upload); err != nil {
			return result{}, err
		}
		args = append(args, "--data", file)
	}
	for _, header := range l.headers {
		args = append(args, "--header", header)
	}
	out, err := exec.CommandContext(ctx, "taskset", append(args, url)...).CombinedOutput()
	if err != nil {
		return result{}, fmt.Errorf("h2load: %w: %s", err, out)
	}
	return parseH2load(string(out), l.download+int64(len(l.body)))
}

func writeZeros(file string, size int64) error {
	return errors.Join(os.WriteFile(file, nil, 0o600), os.Truncate(file, size))
}

var h2loadReport = regexp.MustCompile(`(?s)Application protocol: h2c?\n.*` +
	`finished in [^,]+, ([\d.]+) req/s.*` +
	` (\d+) succeeded, (\d+) failed, (\d+) errored, (\d+) timeout\n` +
	`status codes: \d+ 2xx, (\d+) 3xx, (\d+) 4xx, (\d+) 5xx\n` +
	`.*\((\d+)\) data\n`)

// parseH2load reads h2load's report on replies of at least bodySize bytes each.
// Any failed stream is an error, although h2load's exit status ignores them.
func parseH2load(out string, bodySize int64) (result, error) {
	match := h2loadReport.FindStringSubmatch(out)
	if match == nil {
		return result{}, fmt.Errorf("h2load: no HTTP/2 result in %q", out)
	}
	number := func(group int) float64 {
		v, _ := strconv.ParseFloat(match[group], 64) // the pattern vouches for it
		return v
	}
	perSecond, succeeded, data := number(1), number(2), number(9)
	failed, errored, timeout := number(3), number(4), number(5)
	switch otherStatus := number(6) + number(7) + number(8); {
	case otherStatus > 0:
		return result{}, fmt.Errorf("h2load: %.0f replies were not 2xx", otherStatus)
	case failed+errored+timeout > 0:
		return result{}, fmt.Errorf("h2load: streams: %.0f failed, %.0f errored, %.0f timed out", failed, errored, timeout)
	case succeeded == 0 || perSecond == 0:
		return result{}, errors.New("h2load: no request was answered")
	case data < succeeded*float64(bodySize):
		return result{}, fmt.Errorf("h2load: only %.0f bytes in %.0f replies of %d", data, succeeded, bodySize)
	}
	// The rate has more digits than the time that is printed beside it.
	return result{Requests: int64(succeeded), Elapsed: time.Duration(succeeded / perSecond * float64(time.Second))}, nil
}
