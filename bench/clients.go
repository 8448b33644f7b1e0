//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/bench/internal/caller"
)

// A clientScenario sets clients against one server. The CPU time is the client's.
type clientScenario struct {
	name, about string
	caller.Config
	clients []string // the subject, its baseline, and others
	target  float64
}

var clientScenarios = []clientScenario{
	{"client", "native, 64 callers", caller.Config{Callers: 64}, []string{"ramjet", "fasthttp", "bare", "nethttp"}, 1.25},
	{"client-single", "native, one caller", caller.Config{Callers: 1}, []string{"ramjet", "fasthttp"}, 1.1},
	{"client-headers", "native, 64 callers, 12 headers each way", caller.Config{Callers: 64, Headers: true}, []string{"ramjet", "fasthttp"}, 1.1},
	{"client-roundtrip", "under http.Client, 64 callers", caller.Config{Callers: 64}, []string{"ramjet-roundtrip", "nethttp"}, 2},
	{"client-h2", "HTTP/2, 64 callers on one connection", caller.Config{Callers: 64, H2: true}, []string{"ramjet", "nethttp", "ramjet-roundtrip"}, 3},
	{"client-cache", "a cache hit against a request, 64 callers", caller.Config{Callers: 64, Fresh: true}, []string{"ramjet-cache", "nethttp", "ramjet-cache-roundtrip"}, 15},
	// To cost at most 10% more is to make at least 1/1.1 as many requests.
	{"client-layers", "RoundTrip with retry, breaker and rate limit, 64 callers", caller.Config{Callers: 64}, []string{"ramjet-layers", "ramjet-direct"}, 0.91},
}

func (sc clientScenario) contest() contest {
	return contest{sc.clients[0], sc.clients[1], perCPU, targets{sc.clients[1]: sc.target}}
}

func (sc clientScenario) experiment() experiment {
	return experiment{
		name: sc.name, about: sc.about, contest: sc.contest(), head: cpuHead,
		measure: func(h *harness, ctx context.Context) ([]series, error) { return h.measureClients(ctx, sc) },
		rows: func(all []series) [][]string {
			return sc.contest().rows([]string{titleOf(sc.name, sc.about)}, all, cpuCells)
		},
	}
}

func (h *harness) measureClients(ctx context.Context, sc clientScenario) (_ []series, err error) {
	server, err := start(ctx, h.loadCPU, spec{Name: "ramjet", Config: app.Config{HTTP2: sc.H2}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.stop()) }()
	if sc.URL, sc.Duration = server.url(app.PlainPath), h.duration; sc.Headers {
		sc.URL = server.url(app.HeadersPath)
	} else if sc.Fresh {
		sc.URL = server.url(app.FreshPath)
	}
	return h.inTurns(sc.name, sc.contest(), sc.clients, h.rounds, func(i int) ([]result, error) {
		r, err := h.runClient(ctx, sc, sc.clients[i])
		return []result{r}, err
	})
}

// runClient makes one run, in a process of its own.
func (h *harness) runClient(ctx context.Context, sc clientScenario, name string) (result, error) {
	s := spec{Name: name, Caller: &sc.Config}
	if h.profileDir != "" {
		s.Profile = filepath.Join(h.profileDir, sc.name+"-"+name+".prof")
	}
	return runToEnd(ctx, h.serverCPU, sc.Duration, s)
}

// runCaller is the child's side of runClient.
func runCaller(s spec) error {
	if s.Profile != "" {
		stop, err := startProfile(s.Profile)
		if err != nil {
			return err
		}
		defer stop() //nolint:errcheck // pprof reports a profile that is damaged
	}
	r, err := caller.Run(s.Name, *s.Caller)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}
