//go:build linux

// Package drive has the load generators for what wrk and h2load cannot do. Each
// checks every reply, and counts the server's CPU time only once its connections are open.
package drive

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A Kind names a generator.
type Kind string

// The generators.
const (
	Echo      Kind = "echo"      // WebSocket: one message at a time on each connection
	Broadcast Kind = "broadcast" // WebSocket: one message at a time, to all connections
	HTTP3     Kind = "h3"
	Paced     Kind = "paced" // HTTP/1.1, at a fixed rate
	Ramp      Kind = "ramp"  // HTTP/2 in cleartext, with ever more clients
)

// Config says what load to make.
type Config struct {
	Kind       Kind
	Addr, Cert string
	PID        int // the server's
	Duration   time.Duration

	Conns, Streams int
	Size           int // of a WebSocket message, at least 8
	Rate           int // requests a second

	Path    string
	Headers []string // "Name: value"
	Body    string   // that every reply must have
}

// A Result is the figures of one run, from any generator. What was not measured is zero.
type Result struct {
	Requests int64         `json:",omitzero"`
	Elapsed  time.Duration `json:",omitzero"`
	P50      time.Duration `json:",omitzero"`
	P95      time.Duration `json:",omitzero"`
	P99      time.Duration `json:",omitzero"`
	P999     time.Duration `json:",omitzero"`
	CPU      time.Duration `json:",omitzero"` // of the program under test, for all loads together
	LoadCPU  time.Duration `json:",omitzero"` // of the generator
	Clients  int           `json:",omitzero"`
	Errors   int           `json:",omitzero"`
	Bytes    int64         `json:",omitzero"` // of memory
}

// Run makes one run. It leaves its descriptors for the process's exit to close.
func Run(cfg Config) (Result, error) {
	run := map[Kind]func(Config) (Result, error){Echo: echo, Broadcast: broadcast, HTTP3: overHTTP3, Paced: paced, Ramp: ramp}[cfg.Kind]
	if run == nil {
		return Result{}, fmt.Errorf("unknown generator %q", cfg.Kind)
	}
	r, err := run(cfg)
	if err == nil && r.Requests == 0 {
		err = errors.New("nothing was answered")
	}
	return r, err
}

// CPUTime returns the user and system time of all a process's threads, living
// or dead. Its CPU-time clock counts nanoseconds where /proc counts 10 ms ticks.
func CPUTime(pid int) (time.Duration, error) {
	// Linux's ID for that clock, as clock_getcpuclockid(3) would give it.
	const schedulerClock = 2
	var ts unix.Timespec
	if err := unix.ClockGettime(^int32(pid)<<3|schedulerClock, &ts); err != nil {
		return 0, fmt.Errorf("reading the CPU clock: %w", err)
	}
	return time.Duration(ts.Nano()), nil
}

// timed runs work, which counts its requests, and notes what they took.
func (cfg Config) timed(work func() (int64, error)) (Result, error) {
	var errs error
	clocks := func() (server, own time.Duration) {
		server, err := CPUTime(cfg.PID)
		own, ownErr := CPUTime(os.Getpid())
		errs = errors.Join(errs, err, ownErr)
		return server, own
	}
	server0, own0 := clocks()
	start := time.Now()
	n, err := work()
	elapsed := time.Since(start)
	server1, own1 := clocks()
	return Result{Requests: n, Elapsed: elapsed, CPU: server1 - server0, LoadCPU: own1 - own0}, errors.Join(err, errs)
}

// setPercentiles takes them by nearest rank, and sorts times.
func (r *Result) setPercentiles(times []time.Duration) {
	if len(times) == 0 {
		return
	}
	slices.Sort(times)
	rank := func(perMille int) time.Duration { return times[(len(times)*perMille+999)/1000-1] }
	r.P50, r.P95, r.P99, r.P999 = rank(500), rank(950), rank(990), rank(999)
}
