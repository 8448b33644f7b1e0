package servertest

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen.
const Patience = 15 * time.Second

// Receive returns the next value from ch, or fails the test after Patience.
func Receive[T any](t testing.TB, ch <-chan T, what string) T {
	t.Helper()
	var v T
	select {
	case v = <-ch:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return v
}

// Eventually waits until cond holds, or fails the test after Patience.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	if !poll(cond) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func poll(cond func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := 200 * time.Microsecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Gate holds handlers until the test lets them go, or ends.
type Gate struct {
	t       testing.TB
	arrived atomic.Int64
	open    chan struct{}
	once    sync.Once
}

// NewGate returns a shut gate.
func NewGate(t testing.TB) *Gate { return &Gate{t: t, open: make(chan struct{})} }

// Hold blocks until the gate opens.
func (g *Gate) Hold() {
	g.arrived.Add(1)
	select {
	case <-g.open:
	case <-g.t.Context().Done():
	}
}

// Await waits until Hold has been called n times in all.
func (g *Gate) Await(n int) {
	g.t.Helper()
	Eventually(g.t, fmt.Sprintf("%d handlers to reach the gate", n), func() bool { return g.arrived.Load() >= int64(n) })
}

// Open releases every Hold, present and future.
func (g *Gate) Open() { g.once.Do(func() { close(g.open) }) }

// Timed runs a test of time-outs with d as its unit of time. On a busy machine
// a short time-out can fire before the test is ready for it, so a failure is
// retried with a longer d, and only the last one counts.
func Timed(t *testing.T, f func(t testing.TB, d time.Duration)) {
	t.Helper()
	for _, d := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond} {
		a := &attempt{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { f(a, d) })
		wg.Wait()
		if a.over.Store(true); !a.Failed() {
			return
		}
	}
	f(t, 2*time.Second)
}

// attempt logs failures instead of reporting them, until it is over: what its
// clean-ups find later is real.
type attempt struct {
	testing.TB
	failed, over atomic.Bool
}

func (a *attempt) Failed() bool { return a.failed.Load() }

func (a *attempt) Errorf(format string, args ...any) {
	a.Helper()
	if a.over.Load() {
		a.TB.Errorf(format, args...)
		return
	}
	a.failed.Store(true)
	a.Logf("will retry: "+format, args...)
}

func (a *attempt) Fatalf(format string, args ...any) {
	a.Helper()
	if a.over.Load() {
		a.TB.Fatalf(format, args...)
	}
	a.Errorf(format, args...)
	runtime.Goexit()
}

func (a *attempt) Error(args ...any) { a.Helper(); a.Errorf("%s", fmt.Sprint(args...)) }
func (a *attempt) Fatal(args ...any) { a.Helper(); a.Fatalf("%s", fmt.Sprint(args...)) }
