package redis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ramjet/ramjet/client/cache"
)

// Cache returns the store for cache.Config. Entries expire when they can be of no more
// use; give the server a maxmemory and an eviction policy to bound them before that.
func (b *Backend) Cache() cache.Store { return b.cache }

const (
	// maxOwed bounds the deletions that are remembered through an outage.
	maxOwed = 100_000

	// settleBatch is how many of them are made at once, so that each try gets somewhere.
	settleBatch = 500
)

type cacheStore struct {
	link

	// owed is the deletions that have not been made yet. They come before any other
	// command, or an outage would bring back what had been invalidated during it.
	mu       sync.Mutex
	owed     map[string]uint64 // each with the serial of the latest
	serial   uint64
	overflow bool
	owing    atomic.Bool
	reminder *time.Timer // not nil while one is set
	closed   bool
}

func newCacheStore(b *Backend) *cacheStore {
	return &cacheStore{link: link{Backend: b, use: "cache", fallback: "the cache is bypassed"}, owed: map[string]uint64{}}
}

func (s *cacheStore) Get(ctx context.Context, key string) *cache.Entry {
	var data []byte
	key = s.key("cache", key)
	s.run(ctx, func(ctx context.Context) (err error) {
		if data, err = s.client.Get(ctx, key).Bytes(); errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil
		}
		return err
	})
	if len(data) == 0 {
		return nil
	}
	e := new(cache.Entry)
	if err := e.UnmarshalBinary(data); err != nil {
		s.opts.Logger.WarnContext(ctx, "redis: an entry cannot be read, and counts as a miss", "key", key, "error", err)
		return nil
	}
	return e
}

func (s *cacheStore) Set(ctx context.Context, key string, e *cache.Entry, ttl time.Duration) {
	s.run(ctx, func(ctx context.Context) error {
		err := s.client.Set(ctx, s.key("cache", key), e, max(ttl, time.Second)).Err()
		if redis.HasErrorPrefix(err, "OOM") {
			return nil // what is there can still be read
		}
		return err
	})
}

func (s *cacheStore) Delete(ctx context.Context, key string) {
	key = s.key("cache", key)
	if s.run(ctx, func(ctx context.Context) error { return s.client.Del(ctx, key).Err() }) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serial++; len(s.owed) < maxOwed || s.owed[key] != 0 {
		s.owed[key] = s.serial
		s.owing.Store(true)
		s.remind()
	} else if !s.overflow {
		s.overflow = true
		s.opts.Logger.WarnContext(ctx, "redis: too many invalidations to remember, so some entries may outlive a change")
	}
}

// remind has what is owed made even if this process asks nothing more of the cache,
// since others do. s.mu is held.
func (s *cacheStore) remind() {
	if s.reminder != nil || s.closed || len(s.owed) == 0 {
		return
	}
	s.reminder = time.AfterFunc(pause/4, func() {
		if s.owing.Load() {
			s.do(context.Background(), s.settle)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reminder = nil
		s.remind()
	})
}

// close makes a last try at what is owed.
func (s *cacheStore) close() {
	s.mu.Lock()
	again := s.closed
	if s.closed = true; s.reminder != nil {
		s.reminder.Stop()
	}
	s.mu.Unlock()
	if again {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.opts.Timeout)
	defer cancel()
	if err := s.settle(ctx); err != nil {
		s.opts.Logger.WarnContext(ctx, "redis: closed with invalidations unmade, so some entries may outlive a change", "error", err)
	}
}

func (s *cacheStore) run(ctx context.Context, command func(context.Context) error) bool {
	return s.do(ctx, func(ctx context.Context) error {
		if err := s.settle(ctx); err != nil {
			return err
		}
		return command(ctx)
	})
}

func (s *cacheStore) settle(ctx context.Context) error {
	for s.owing.Load() {
		if err := s.settleSome(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *cacheStore) settleSome(ctx context.Context) error {
	owed := map[string]uint64{}
	s.mu.Lock()
	for key, serial := range s.owed {
		if owed[key] = serial; len(owed) == settleBatch {
			break
		}
	}
	s.mu.Unlock()
	pipe := s.client.Pipeline()
	for key := range owed {
		pipe.Del(ctx, key) // one by one, since a cluster may have them on different nodes
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, serial := range owed {
		if s.owed[key] == serial {
			delete(s.owed, key)
		}
	}
	s.owing.Store(len(s.owed) > 0)
	s.overflow = false
	return nil
}
