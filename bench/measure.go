//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"sync"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// warmUp lets a server grow its heap, stacks and pools before it is measured.
const warmUp = time.Second

// A generator puts a load on a URL for a time. Any failed request is an error.
type generator interface {
	generate(ctx context.Context, url string, l load, d time.Duration) (result, error)
}

// A result is one load's figures from one run.
type result struct {
	requests int64
	elapsed  time.Duration
	p50, p99 time.Duration // zero if the generator cannot tell
	cpu      time.Duration // the server's, for all loads together; not set by the generator
}

// A series is one server's results in a scenario, by load and then by round.
type series struct {
	server string
	loads  [][]result
}

// measure runs a scenario. Its servers all stay up throughout, since an idle
// one costs nothing and restarting would put time between paired runs.
func (h *harness) measure(ctx context.Context, sc scenario) (all []series, err error) {
	base := spec{Config: app.Config{HTTP2: sc.h2, Transfer: h2Transfer}, dir: h.dir}
	if sc.tls {
		base.Cert, base.Key = h.cert, h.key
	}
	if sc.callsBackend() || sc.gateway {
		var p *process
		if p, err = h.startBackend(ctx, sc); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, p.stop()) }()
		base.Backend = p.Addr
	}

	var servers []*process
	for _, name := range sc.servers(h.servers) {
		base.Name = name
		var p *process
		if p, err = start(ctx, h.cpusFor(sc), base); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, p.stop()) }()
		if err := h.prepare(ctx, sc, p); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
		servers = append(servers, p)
		all = append(all, series{p.Name, make([][]result, len(sc.loads))})
	}

	for round := range h.rounds {
		for _, i := range turns(len(servers), round) {
			results, err := h.runOnce(ctx, sc, servers[i], sc.runLength(h.duration))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", servers[i].Name, err)
			}
			for l, r := range results {
				all[i].loads[l] = append(all[i].loads[l], r)
				h.logf("%s, round %d, %s: %d requests in %v, CPU %v, p99 %v",
					sc.name, round+1, servers[i].Name, r.requests, r.elapsed, r.cpu, r.p99)
			}
		}
	}
	return all, nil
}

func (h *harness) cpusFor(sc scenario) string {
	if sc.twoCores {
		return h.serverCPU + "," + h.loadCPU
	}
	return h.serverCPU
}

// startBackend runs what the servers call on the load's core, to leave theirs alone.
func (h *harness) startBackend(ctx context.Context, sc scenario) (*process, error) {
	if sc.gateway {
		return start(ctx, h.loadCPU, spec{Name: "ramjet"})
	}
	p, err := start(ctx, h.loadCPU, spec{Name: backendName})
	if err != nil {
		return nil, err
	}
	typical, err := checkBackend(p.Addr)
	if err != nil {
		return nil, errors.Join(err, p.stop())
	}
	h.logf("a call to the idle backend takes %v", typical)
	return p, nil
}

// prepare warms a server up, and then starts its profile if one is wanted.
func (h *harness) prepare(ctx context.Context, sc scenario, p *process) error {
	if _, err := h.runOnce(ctx, sc, p, warmUp); err != nil || h.profileDir == "" || p.foreign() {
		return err
	}
	return p.profile(filepath.Join(h.profileDir, sc.name+"-"+p.Name+".prof"))
}

// runOnce puts all the scenario's loads on p at once, between two checks.
// The CPU time covers just the generator's run, opening its connections included.
func (h *harness) runOnce(ctx context.Context, sc scenario, p *process, d time.Duration) ([]result, error) {
	gen, err := h.generatorFor(sc)
	if err != nil {
		return nil, err
	}
	if err := h.checkAll(ctx, sc, p); err != nil {
		return nil, fmt.Errorf("before the run: %w", err)
	}
	before, err := p.cpuTime()
	if err != nil {
		return nil, err
	}
	results, errs := make([]result, len(sc.loads)), make([]error, len(sc.loads))
	var wg sync.WaitGroup
	for i, l := range sc.loads {
		wg.Go(func() { results[i], errs[i] = gen.generate(ctx, p.url(l.path), l, d) })
	}
	wg.Wait()
	after, err := p.cpuTime()
	if err := errors.Join(errors.Join(errs...), err); err != nil {
		return nil, err
	}
	for i := range results {
		results[i].cpu = after - before
	}
	if err := h.checkAll(ctx, sc, p); err != nil {
		return nil, fmt.Errorf("after the run: %w", err)
	}
	return results, nil
}

func (h *harness) checkAll(ctx context.Context, sc scenario, p *process) error {
	for _, l := range sc.loads {
		if err := h.check(ctx, p, l.request); err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) logf(format string, args ...any) {
	if h.verbose {
		log.Printf(format, args...)
	}
}
