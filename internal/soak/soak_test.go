package soak

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/race"
)

var duration = flag.Duration("duration", 2*time.Second, "how long TestSoak runs after its warm-up")

const (
	// patience is how long anything may take before it counts as lost.
	patience = 30 * time.Second

	warmUpVisits = 8 // by each kind of client
	samples      = 20
)

// drift is by how much usage may rise after the warm-up, as pools and their buffers fill.
var drift = usage{Heap: 3 << 20, Goroutines: 60, Descriptors: 40}

// pace returns the unit of a client's rest.
func pace() time.Duration {
	if race.Enabled {
		return 40 * time.Millisecond
	}
	return 15 * time.Millisecond
}

func TestSoak(t *testing.T) {
	base := baseline(t)
	t.Run("traffic", soak)
	expectReturn(t, base)
}

// A run is the state of a soak.
type run struct {
	t    *testing.T
	ctx  context.Context
	stop func()

	// traffic is held for reading by visits and restarts, so that samples fall between them.
	traffic sync.RWMutex

	mu     sync.Mutex
	counts map[string]*count
}

type count struct{ whole, sabotaged, restarted, failed int }

func soak(t *testing.T) {
	r := &run{t: t, counts: map[string]*count{}}
	r.ctx, r.stop = context.WithCancel(t.Context())
	defer r.stop()
	var running, warm sync.WaitGroup
	var sites []*site
	var hangUps []func()
	for _, m := range engines() {
		s := newSite(t, m.Impl)
		all, hangUp := kinds(t)
		sites, hangUps = append(sites, s), append(hangUps, hangUp)
		for _, k := range all {
			warm.Add(1)
			running.Go(func() { r.keepVisiting(s, k, sync.OnceFunc(warm.Done)) })
		}
		running.Go(func() { r.keepRestarting(s) })
	}
	warm.Wait()
	history := r.sample()
	r.stop()
	running.Wait()
	r.report()
	if t.Failed() {
		return
	}
	expectFlat(t, history)
	for i, s := range sites {
		t.Logf("%s: %d restarts of an upstream", s.impl, s.restarts.Load()/2)
		hangUps[i]()
		s.expectNoConnections(t)
	}
}

// rest reports whether the run goes on after d.
func (r *run) rest(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
	return r.ctx.Err() == nil
}

func (r *run) keepVisiting(s *site, k kind, warm func()) {
	defer warm()
	for n := 0; n < warmUpVisits && r.ctx.Err() == nil || r.rest(rand.N(2*time.Duration(k.rest)*pace())); n++ {
		r.traffic.RLock()
		k.visit(&visit{r, s, s.doors[n%len(s.doors)], k.name, s.restarts.Load()})
		r.traffic.RUnlock()
		if n+1 == warmUpVisits {
			warm()
		}
	}
}

func (r *run) keepRestarting(s *site) {
	for n := 0; r.rest(min(*duration/4, 3*time.Second)); n++ {
		r.traffic.RLock()
		s.restart(s.upstreams[n%2], n%4 >= 2)
		r.traffic.RUnlock()
	}
}

func (r *run) sample() (history []usage) {
	start := time.Now()
	for i := range samples {
		if !r.rest(time.Until(start.Add(*duration / samples * time.Duration(i+1)))) {
			break
		}
		r.traffic.Lock()
		u := measure()
		r.traffic.Unlock()
		history = append(history, u)
		r.t.Logf("%8v: %d requests; %v", time.Since(start).Round(100*time.Millisecond), lastID.Load(), u)
	}
	return history
}

// expectFlat compares the last quarter of the samples with the second. A leak lifts them all.
func expectFlat(t *testing.T, history []usage) {
	var early usage
	for _, u := range history[samples/4 : samples/2] {
		early = usage{max(early.Heap, u.Heap), max(early.Stacks, u.Stacks), max(early.Goroutines, u.Goroutines), max(early.Descriptors, u.Descriptors)}
	}
	if !slices.ContainsFunc(history[samples*3/4:], func(u usage) bool { return u.within(early, drift) }) {
		t.Errorf("usage rose from at most %v to %v", early, history[samples-1])
	}
}

// A visit is one client's turn at one door.
type visit struct {
	run      *run
	site     *site
	door     door
	kind     string
	restarts int64 // the site's, when it began
}

// record counts the outcome of j, and ends the run if nothing excuses it.
func (v *visit) record(j job, err error) {
	var outcome count
	// A time-out is never excused: whatever goes wrong, the client must be told.
	excusable := !errors.Is(err, errWrong) && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case err == nil:
		outcome.whole++
	case excusable && v.sabotages(j.trick):
		outcome.sabotaged++
	case excusable && v.door.proxied && (v.restarts%2 == 1 || v.site.restarts.Load() != v.restarts):
		outcome.restarted++
	default:
		outcome.failed++
		v.run.t.Errorf("%s to %v (gateway: %t): %s: %v", v.kind, v.door.Mode, v.door.proxied, j.target(), err)
		v.run.stop()
	}
	route := map[bool]string{false: "origin", true: "gateway"}[v.door.proxied]
	v.run.add(outcome, "all", "client "+v.kind, "trick "+string(j.trick), "door "+route+" "+v.door.Mode.String())
}

func (v *visit) sabotages(t trick) bool {
	if t == halfClose {
		return v.door.proxied // it cancels the context, on which the gateway gives up
	}
	return t != plain && !slices.Contains(harmless, t)
}

func (r *run) add(outcome count, names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		if r.counts[name] == nil {
			r.counts[name] = new(count)
		}
		c := r.counts[name]
		c.whole += outcome.whole
		c.sabotaged += outcome.sabotaged
		c.restarted += outcome.restarted
		c.failed += outcome.failed
	}
}

func (r *run) report() {
	r.t.Logf("%-28s %9s %9s %9s %9s", "", "whole", "sabotaged", "restarted", "failed")
	for _, name := range slices.Sorted(maps.Keys(r.counts)) {
		c := r.counts[name]
		r.t.Logf("%-28s %9d %9d %9d %9d", name, c.whole, c.sabotaged, c.restarted, c.failed)
	}
}
