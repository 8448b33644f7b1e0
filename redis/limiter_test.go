package redis_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/redis"
)

// admitted has each process make n requests at once, and counts those that are sent.
func admitted(n int, processes ...*process) int64 {
	var sent atomic.Int64
	var wg sync.WaitGroup
	for _, p := range processes {
		for range n {
			wg.Go(func() {
				if _, err := p.fetch("GET", ""); err == nil {
					sent.Add(1)
				} else if !errors.Is(err, ratelimit.ErrLimited) {
					p.Error(err)
				}
			})
		}
	}
	wg.Wait()
	return sent.Load()
}

func TestProcessesShareALimit(t *testing.T) {
	r := newRig(t)
	if n := admitted(20, r.open(redis.Options{}).limited("api", 7), r.open(redis.Options{}).limited("api", 7)); n != 7 {
		t.Errorf("%d requests were sent, want 7", n)
	}
	if n := admitted(20, r.open(redis.Options{}).limited("other", 3)); n != 3 {
		t.Errorf("under another name %d were sent, want 3", n)
	}
}

func TestBuckets(t *testing.T) {
	r := newRig(t)
	ctx, store := t.Context(), r.open(redis.Options{}).backend.Limiter("api")
	const hourly = 1.0 / 3600
	if wait := store.Take(ctx, "a", hourly, 1); wait != 0 {
		t.Errorf("a new bucket has a wait of %v", wait)
	}
	if wait := store.Take(ctx, "a", hourly, 1); wait < 50*time.Minute || wait > time.Hour+time.Second {
		t.Errorf("an empty bucket has a wait of %v, want an hour", wait)
	}
	key := r.keys()[0]
	if ttl, _ := r.do("TTL", key).Int(); ttl < 3000 || ttl > 3601 {
		t.Errorf("it is kept for %d s, want until it is full", ttl)
	}
	servertest.Eventually(t, "a refill", func() bool { return store.Take(ctx, "a", 100, 1) == 0 })
	for _, damage := range [][]any{{"SET", key, "2 x"}, {"RPUSH", key, "a list"}} {
		r.do("DEL", key)
		r.do(damage...)
		if store.Take(ctx, "a", hourly, 1) != 0 || store.Take(ctx, "a", hourly, 1) == 0 {
			t.Errorf("after %v the bucket is not as new", damage[0])
		}
	}
	if wait := store.Take(ctx, "b", hourly, 1); wait != 0 {
		t.Errorf("another key has a wait of %v", wait)
	}
}

func TestLimitIsLocalInAnOutage(t *testing.T) {
	r := newRig(t)
	p := r.open(redis.Options{}).limited("api", 3)
	if n := admitted(5, p); n != 3 {
		t.Errorf("%d requests were sent, want 3", n)
	}
	r.server.Kill()
	if n := admitted(5, p); n != 3 {
		t.Errorf("in the outage %d were sent, want 3", n)
	}
	p.expectLogged("rate limits are kept locally", 1)
	r.server.Restart()
	servertest.Eventually(t, "a token from the new server", func() bool { return admitted(1, p) == 1 })
	p.expectLogged("the server is back", 1)
	if n := admitted(5, r.open(redis.Options{}).limited("api", 3)); n != 2 {
		t.Errorf("afterwards another process sent %d, want 2", n)
	}
}
