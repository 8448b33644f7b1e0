package redis_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/redistest"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/redis"
)

// A rig is a Redis server, and an origin whose body is the number of the request and
// its cookie.
type rig struct {
	*testing.T
	server *redistest.Server
	admin  *goredis.Client
	url    string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, server: redistest.Start(t)}
	r.admin = goredis.NewClient(&goredis.Options{Addr: r.server.Addr(), ReadTimeout: servertest.Patience})
	t.Cleanup(func() { r.admin.Close() })
	var calls atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprintf(w, "%d%s", calls.Add(1), req.Header.Get("Cookie"))
	}))
	t.Cleanup(origin.Close)
	r.url = origin.URL + "/?key=secret"
	return r
}

// do runs a command of the test's own.
func (r *rig) do(args ...any) *goredis.Cmd {
	r.Helper()
	cmd := r.admin.Do(r.Context(), args...)
	if cmd.Err() != nil {
		r.Fatalf("%v: %v", args[0], cmd.Err())
	}
	return cmd
}

func (r *rig) keys() []string {
	r.Helper()
	keys, _ := r.do("KEYS", "*").StringSlice()
	return keys
}

// A process has a Backend and a client of its own.
type process struct {
	*rig
	backend *redis.Backend
	client  *client.Client
	log     *servertest.Log
}

func (r *rig) open(opts redis.Options) *process {
	r.Helper()
	p := &process{rig: r, log: new(servertest.Log)}
	opts.Logger = slog.New(slog.NewTextHandler(p.log, nil))
	if opts.Timeout == 0 {
		opts.Timeout = servertest.Patience // a busy machine is not an outage
	}
	var err error
	if p.backend, err = redis.Open(r.server.URL(), &opts); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { p.backend.Close() })
	return p
}

func (p *process) with(cfg client.Config) *process {
	p.Helper()
	var err error
	if p.client, err = client.New(cfg); err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() { p.client.Close() })
	return p
}

func (p *process) caching() *process {
	return p.with(client.Config{Cache: &cache.Config{Store: p.backend.Cache()}})
}

// limited allows a burst of requests, and no more within a test's time.
func (p *process) limited(name string, burst int) *process {
	return p.with(client.Config{RateLimit: &ratelimit.Config{Store: p.backend.Limiter(name), Rate: 1e-4, Burst: burst, MaxWait: -1}})
}

func (p *process) fetch(method, cookie string) (string, error) {
	req := &client.Request{Method: method, URL: p.url}
	if cookie != "" {
		req.Header = http.Header{"Cookie": {cookie}}
	}
	resp, err := p.client.Do(p.Context(), req)
	if err != nil {
		return "", err
	}
	defer resp.Close()
	body, err := io.ReadAll(resp)
	return string(body), err
}

func (p *process) expect(method, cookie, want string) {
	p.Helper()
	if got, err := p.fetch(method, cookie); got != want || err != nil {
		p.Fatalf("%s: got %q and %v, want %q\n%s", method, got, err, want, p.log)
	}
}

func (p *process) expectLogged(text string, times int) {
	p.Helper()
	if log := p.log.String(); strings.Count(log, text) != times || strings.Contains(log, "secret") {
		p.Errorf("want %q %d times, and no secret, in:\n%s", text, times, log)
	}
}
