package redis_test

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/redis"
)

func TestProcessesShareACache(t *testing.T) {
	r := newRig(t)
	a, b, apart := r.open(redis.Options{}).caching(), r.open(redis.Options{}).caching(), r.open(redis.Options{Prefix: "other:"}).caching()
	a.expect("GET", "", "1")
	b.expect("GET", "", "1")
	a.expect("GET", "ann", "2ann")
	b.expect("GET", "bob", "3bob")
	b.expect("GET", "ann", "2ann")
	apart.expect("GET", "", "4")
	for _, key := range r.keys() {
		if ttl, _ := r.do("TTL", key).Int(); ttl <= 0 || ttl > 600 || strings.Contains(key, "secret") {
			t.Errorf("the key %q is kept for %d s", key, ttl)
		}
	}
	b.expect("POST", "", "5")
	a.expect("GET", "", "6")
	a.expect("GET", "ann", "7ann")
	a.expectLogged("redis:", 0)
}

func TestStoredEntries(t *testing.T) {
	r := newRig(t)
	fixture := func(name string) []byte {
		data, err := os.ReadFile("../client/cache/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	response, signpost := fixture("response.v1"), fixture("signpost.v1")
	p := r.open(redis.Options{}).caching()
	p.expect("GET", "", "1")
	top := r.keys()[0]

	r.do("SET", top, response)
	p.expect("GET", "", "Hello, World!\n")

	r.do("SET", top, signpost)
	p.expect("GET", "", "2") // which, since it does not vary, takes the signpost's place
	r.do("SET", top, signpost)
	p.expect("GET", "ann", "3ann")
	p.expect("GET", "ann", "3ann")
	if kept, _ := r.do("GET", top).Text(); kept != string(signpost) {
		t.Errorf("the signpost has become %q", kept)
	}
	p.expectLogged("redis:", 0)

	future := slices.Clone(response)
	future[3]++
	for i, command := range [][]any{
		{"SET", top, future},
		{"SET", top, response[:len(response)-1]},
		{"SET", top, bytes.Replace(response, []byte("Hello"), []byte("Jello"), 1)},
		{"SET", top, ""},
		{"RPUSH", top, "a list"},
	} {
		r.do("DEL", top)
		r.do(command...)
		p.expect("GET", "", strconv.Itoa(4+i))
		p.expect("GET", "", strconv.Itoa(4+i))
	}
	p.log.Await(t, "unknown format 2")
	p.log.Await(t, "damaged")
	p.expectLogged("has failed", 0)
}

func TestCacheIsBypassedInAnOutage(t *testing.T) {
	r := newRig(t)
	p := r.open(redis.Options{}).caching()
	p.expect("GET", "", "1")
	r.do("SAVE")
	r.server.Kill()
	p.expect("GET", "", "2")
	p.expect("GET", "", "3")
	p.expectLogged("the cache is bypassed", 1)
	r.server.Restart()
	servertest.Eventually(t, "a hit", func() bool {
		body, err := p.fetch("GET", "")
		return err == nil && p.client.Stats().Cache.Hits > 0 && body != ""
	})
	p.expectLogged("the server is back", 1)
}

func TestInvalidationsOutlastAnOutage(t *testing.T) {
	for name, settle := range map[string]func(*process){
		"for the process that made them": func(p *process) {
			servertest.Eventually(p, "a hit", func() bool {
				body, err := p.fetch("GET", "")
				if body == "1" || err != nil {
					p.Fatalf("got %q, %v", body, err)
				}
				return p.client.Stats().Cache.Hits > 0
			})
		},
		"if it asks for nothing more": func(p *process) {
			servertest.Eventually(p, "the deletions", func() bool { return len(p.keys()) == 0 })
		},
		"if it closes": func(p *process) { p.backend.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			p := r.open(redis.Options{}).caching()
			p.expect("GET", "", "1")
			r.do("SAVE")
			r.server.Kill()
			for i := range 2000 {
				p.backend.Cache().Delete(t.Context(), strconv.Itoa(i))
			}
			p.expect("POST", "", "2")
			r.server.Restart()
			settle(p)
			if body, err := r.open(redis.Options{}).caching().fetch("GET", ""); body == "1" || err != nil {
				t.Errorf("another process got %q, %v", body, err)
			}
		})
	}
}

func TestLostInvalidationsAreLogged(t *testing.T) {
	r := newRig(t)
	p := r.open(redis.Options{})
	r.server.Kill()
	for i := range 100_002 {
		p.backend.Cache().Delete(t.Context(), strconv.Itoa(i))
	}
	p.expectLogged("too many invalidations", 1)
	p.backend.Close()
	p.expectLogged("closed with invalidations unmade", 1)
}

func TestServerThatStallsIsAnOutage(t *testing.T) {
	r := newRig(t)
	p := r.open(redis.Options{Timeout: 50 * time.Millisecond}).caching()
	r.do("CLIENT", "PAUSE", time.Hour.Milliseconds())
	p.expect("GET", "", "1")
	p.expect("GET", "", "2")
	p.expectLogged("the cache is bypassed", 1)
}

func TestServerThatIsFullIsStillRead(t *testing.T) {
	r := newRig(t)
	p := r.open(redis.Options{}).caching()
	p.expect("GET", "", "1")
	r.do("CONFIG", "SET", "maxmemory", 1)
	p.backend.Cache().Set(t.Context(), "key", new(cache.Entry), time.Hour)
	p.expect("GET", "", "1")
	p.expectLogged("redis:", 0)
}
