//go:build linux

package caller

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// warmUp opens the connections and grows the heap before anything is counted.
const warmUp = 300 * time.Millisecond

// A Result covers the time after the warm-up. CPU is that of the whole process.
type Result struct {
	Requests     int64
	Elapsed, CPU time.Duration
}

// Run makes requests with the named client for cfg.Duration.
func Run(name string, cfg Config) (Result, error) {
	newCall, err := Clients[name](cfg)
	if err != nil {
		return Result{}, err
	}
	var (
		requests atomic.Int64
		stop     atomic.Bool
		callers  sync.WaitGroup
	)
	errs := make([]error, cfg.Callers)
	for i := range errs {
		callers.Go(func() {
			for call := newCall(); errs[i] == nil && !stop.Load(); requests.Add(1) {
				errs[i] = call()
			}
		})
	}
	start := time.Now()
	sample := func(after time.Duration) Result {
		time.Sleep(after)
		var cpu unix.Timespec
		err = errors.Join(err, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &cpu))
		return Result{requests.Load(), time.Since(start), time.Duration(cpu.Nano())}
	}
	first := sample(warmUp)
	last := sample(cfg.Duration)
	stop.Store(true)
	callers.Wait()
	return Result{last.Requests - first.Requests, last.Elapsed - first.Elapsed, last.CPU - first.CPU}, errors.Join(errors.Join(errs...), err)
}
