package redis_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/redis"
)

func TestBadSettingsAreRefused(t *testing.T) {
	for _, url := range []string{"", "http://:secret@127.0.0.1", "redis://:secret@127.0.0.1:port", "redis://:secret@127.0.0.1/x", "redis://:1/secret@127.0.0.1", "redis://:1?secret@127.0.0.1"} {
		if _, err := redis.Open(url, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", url, err)
		}
	}
	if _, err := redis.Open("redis://127.0.0.1:1", &redis.Options{Timeout: -1}); err == nil {
		t.Error("a negative Timeout was accepted")
	}
	if _, err := redis.New(nil, nil); err == nil {
		t.Error("a nil client was accepted")
	}
}

func TestProgramsOwnClientStaysOpen(t *testing.T) {
	r := newRig(t)
	b, err := redis.New(r.admin, &redis.Options{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // a caller's impatience is not an outage
	b.Cache().Set(ctx, "key", new(cache.Entry), time.Hour)
	if err := b.Close(); err != nil {
		t.Error(err)
	}
	if keys := r.keys(); len(keys) != 1 || !strings.HasPrefix(keys[0], "ramjet:cache:") {
		t.Errorf("the keys are %q", keys)
	}
}
