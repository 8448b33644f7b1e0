//go:build linux

package caller

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/bench/internal/drive"
)

// warmUp opens the connections and grows the heap before anything is counted.
const warmUp = 300 * time.Millisecond

// Run makes requests with the named client for cfg.Duration. The result
// covers the time after the warm-up, and its CPU time is that of the whole process.
func Run(name string, cfg Config) (drive.Result, error) {
	newCall, err := Clients[name](cfg)
	if err != nil {
		return drive.Result{}, err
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
	sample := func(after time.Duration) drive.Result {
		time.Sleep(after)
		cpu, cpuErr := drive.CPUTime(os.Getpid())
		err = errors.Join(err, cpuErr)
		return drive.Result{Requests: requests.Load(), Elapsed: time.Since(start), CPU: cpu}
	}
	first := sample(warmUp)
	last := sample(cfg.Duration)
	stop.Store(true)
	callers.Wait()
	return drive.Result{Requests: last.Requests - first.Requests, Elapsed: last.Elapsed - first.Elapsed, CPU: last.CPU - first.CPU}, errors.Join(errors.Join(errs...), err)
}
