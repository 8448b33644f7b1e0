package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
	"github.com/ramjet/ramjet/internal/servertest"
)

// withLayers switches on a layer for each of five bits.
func withLayers(bits int) (name string, cfg client.Config) {
	on := func(bit int, layer string) bool {
		if bits>>bit&1 == 1 {
			name += "+" + layer
		}
		return bits>>bit&1 == 1
	}
	if on(0, "cache") {
		cfg.Cache = &cache.Config{}
	}
	if on(1, "coalesce") {
		cfg.Coalesce = &coalesce.Config{}
	}
	if on(2, "retry") {
		cfg.Retry = &retry.Config{BaseDelay: time.Millisecond, HedgeAfter: 5 * time.Millisecond, AttemptTimeout: 25 * time.Millisecond}
	}
	if on(3, "breaker") {
		cfg.Breaker = &breaker.Config{MinRequests: 5, FailureRatio: 0.3, OpenFor: 2 * time.Millisecond, Probes: 1}
	}
	if on(4, "ratelimit") {
		cfg.RateLimit = &ratelimit.Config{Rate: 2000, Burst: 4}
	}
	return "transport" + name, cfg
}

const stampsInABody = 400

// An unreliable origin fails, stalls and cuts bodies until it is healed. A body repeats
// a stamp of its user, path and serial number, so any mix-up or splice shows.
type unreliable struct {
	serial atomic.Int64
	healed atomic.Bool
	wake   chan struct{} // ends the stalls when it is closed
}

func (u *unreliable) stall(req *http.Request) {
	select {
	case <-req.Context().Done():
	case <-u.wake:
	}
}

func (u *unreliable) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	n := u.serial.Add(1)
	content, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	fault := n % 16
	if u.healed.Load() {
		fault = 0
	}
	switch fault {
	case 2, 3:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case 5:
		panic(http.ErrAbortHandler)
	case 7:
		u.stall(req)
		panic(http.ErrAbortHandler)
	}
	user := req.Header.Get("Authorization") + req.Header.Get("Cookie") + req.Header.Get("X-Api-Key")
	body := strings.Repeat(fmt.Sprintf("%s %s %s %d\n", user, req.URL.Path, content, n), stampsInABody)
	w.Header().Set("Cache-Control", map[string]string{"/fresh": "max-age=60", "/stale": "max-age=0, stale-while-revalidate=60, stale-if-error=60", "/plain": "no-cache"}[req.URL.Path])
	if n%3 == 0 {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	_, _ = io.WriteString(w, body[:len(body)/2])
	_ = http.NewResponseController(w).Flush()
	switch fault {
	case 13:
		u.stall(req)
		fallthrough
	case 10, 11:
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, body[len(body)/2:])
}

var (
	users = []http.Header{{}, {"Authorization": {"ann"}}, {"Authorization": {"bob"}}, {"Cookie": {"cat"}}, {"X-Api-Key": {"dan"}}}
	paths = []string{"/fresh", "/stale", "/plain"}
)

// visit reports whether a request has had a whole answer, and checks whatever has come.
func (c caller) visit(ctx context.Context, req client.Request, path, content string) bool {
	want := fmt.Sprintf("%s %s %s ", strings.Join(slices.Concat(slices.Collect(maps.Values(req.Header))...), ""), path, content)
	resp, err := c.try(ctx, req)
	if err != nil {
		if _, ok := errors.AsType[*client.Error](err); !ok {
			c.r.Errorf("got %v, want a *client.Error", err)
		}
		return false
	}
	defer resp.Close()
	body, err := io.ReadAll(resp)
	if resp.status != http.StatusOK {
		return false
	}
	stamp, _, stamped := strings.Cut(string(body), "\n")
	whole := strings.Repeat(stamp+"\n", stampsInABody)
	if stamped && !strings.HasPrefix(stamp, want) || !strings.HasPrefix(whole, string(body)) || err == nil && len(body) != len(whole) {
		c.r.Errorf("asked for %q, and got %d bytes and %v: %.40q ... %q", want, len(body), err, body, body[max(len(body)-40, 0):])
	}
	return err == nil
}

// jostle makes requests as random users, and gives up on some.
func (c caller) jostle(url string) {
	for range 12 {
		path := paths[rand.N(len(paths))]
		req, content := client.Request{URL: url + path, Header: users[rand.N(len(users))]}, ""
		var upload *watchedBody
		switch rand.N(10) {
		case 0:
			content, upload = "streamed", watched("streamed")
			req.Method, req.Body = http.MethodPost, upload
		case 1:
			content = "replayed"
			req.Method, req.Body = http.MethodPut, strings.NewReader(content)
		}
		ctx, cancel := context.WithTimeout(context.Background(), 40*time.Millisecond)
		if rand.N(4) == 0 {
			time.AfterFunc(rand.N(3*time.Millisecond), cancel)
		}
		c.visit(ctx, req, path, content)
		if cancel(); upload != nil {
			c.r.Cleanup(func() { c.r.wantClosed(upload) })
		}
	}
}

func TestEveryCombinationOfLayers(t *testing.T) {
	modes := slices.DeleteFunc(servertest.WithH2(servertest.Engines()), func(m servertest.Mode) bool { return m.TLS })
	for bits := range 32 {
		name, cfg := withLayers(bits)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var wg sync.WaitGroup
			for i, mode := range modes {
				wg.Go(func() {
					t.Run(mode.String(), func(t *testing.T) { weather(&rig{T: t, Mode: mode, way: way{roundTrip: i%2 == 0}}, cfg) })
				})
			}
			wg.Wait()
		})
	}
}

func weather(r *rig, cfg client.Config) {
	origin := unreliable{wake: make(chan struct{})}
	url := r.serve(origin.ServeHTTP)

	// The client's goroutines inherit this label, which tells them from other tests'.
	done := make(chan struct{})
	go pprof.Do(context.Background(), pprof.Labels("client", r.Name()), func(context.Context) {
		defer close(done)
		c := r.client(cfg)
		lt.Together(8, func() { c.jostle(url) })
		origin.healed.Store(true)
		if cfg.Cache != nil && cfg.Coalesce != nil {
			close(origin.wake) // a background refresh may be stalled, and a caller would join it
		}
		ctx := r.ctx()
		for _, user := range users {
			for _, path := range paths {
				for !c.visit(ctx, client.Request{URL: url + path, Header: user}, path, "") && ctx.Err() == nil {
					runtime.Gosched()
				}
			}
		}
		if ctx.Err() != nil {
			r.Error("the client has not recovered with the origin")
		}
		c.Close()
	})
	servertest.Receive(r.T, done, "the callers")
	servertest.Eventually(r.T, "the client's goroutines to end", func() bool {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		return !strings.Contains(stacks.String(), strconv.Quote(r.Name()))
	})
}
