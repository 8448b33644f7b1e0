//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/bench/internal/canned"
	"github.com/ramjet/ramjet/bench/internal/drive"
)

// warmUp lets a server grow its heap, stacks and pools before it is measured.
const warmUp = time.Second

// A generator puts a load on a URL for a time. Any failed request is an error.
type generator interface {
	generate(ctx context.Context, url string, l load, d time.Duration) (result, error)
}

// A result is one load's figures from one run.
type result = drive.Result

// A series is one contestant's results in a scenario, by load and then by round.
type series struct {
	Name  string
	Loads [][]result
}

// measure runs a scenario. Its servers all stay up throughout, since an idle
// one costs nothing and restarting would put time between paired runs.
func (h *harness) measure(ctx context.Context, sc scenario) (all []series, err error) {
	first := sc.loads[0]
	base := spec{
		Config: app.Config{Kind: sc.kind, HTTP2: sc.h2, Transfer: h2Transfer, Broadcast: sc.driver() == drive.Broadcast},
		Reply:  canned.Reply{Type: first.contentType, Body: first.body, Close: slices.Contains(first.headers, closeHeader)},
		dir:    h.dir,
	}
	if sc.kind == app.Files {
		if base.Root, err = h.deploy(first.request); err != nil {
			return nil, err
		}
	}
	if sc.tls {
		base.Cert, base.Key = h.cert, h.key
	}
	if sc.callsBackend() || sc.kind == app.Gateway {
		var p *process
		if p, err = h.startBackend(ctx, sc); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, p.stop()) }()
		base.Backend = p.Addr
	}

	names := slices.DeleteFunc(slices.Clone(sc.servers(h.servers)), lacking)
	var servers []*process
	for _, name := range names {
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
	}
	rounds, length := sc.runs(h.rounds, h.duration)
	return h.inTurns(sc.name, sc.contest(), names, rounds, func(i int) ([]result, error) {
		return h.runOnce(ctx, sc, servers[i], length)
	})
}

// lacking reports, with a note, whether a server is the optional h2o and is not installed.
func lacking(name string) bool {
	if name != h2oName {
		return false
	}
	_, err := findServer(name)
	if err != nil {
		log.Printf("leaving out %s: %v", name, err)
	}
	return err != nil
}

func (h *harness) cpusFor(sc scenario) string {
	if sc.twoCores {
		return h.serverCPU + "," + h.loadCPU
	}
	return h.serverCPU
}

// startBackend runs what the servers call on the load's core, to leave theirs alone.
func (h *harness) startBackend(ctx context.Context, sc scenario) (*process, error) {
	if sc.kind == app.Gateway {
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
	d := warmUp
	if sc.driver() != "" {
		d /= 4 // only wrk and h2load need whole seconds
	}
	if _, err := h.runOnce(ctx, sc, p, d); err != nil || h.profileDir == "" || p.foreign() {
		return err
	}
	return p.profile(filepath.Join(h.profileDir, sc.name+"-"+p.Name+".prof"))
}

// runOnce puts all the scenario's loads on p at once, between two checks.
// Unless the generator gives the CPU time, that covers its whole run, opening its connections included.
func (h *harness) runOnce(ctx context.Context, sc scenario, p *process, d time.Duration) ([]result, error) {
	gen, err := h.generatorFor(sc, p)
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
		results[i].CPU = cmp.Or(results[i].CPU, after-before)
	}
	if err := h.checkAll(ctx, sc, p); err != nil {
		return nil, fmt.Errorf("after the run: %w", err)
	}
	return results, nil
}

func (h *harness) checkAll(ctx context.Context, sc scenario, p *process) error {
	if sc.kind == app.WebSocket || sc.kind == app.HTTP3 {
		return nil // their generators check every reply
	}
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
