package cache

import (
	"context"
	"math"
	"time"

	"github.com/maypok86/otter/v2"
)

// A Store keeps entries. It must be safe for concurrent use. It may lose an entry at
// any time, so it reports no errors: one that cannot be reached is empty.
//
// Keys are arbitrary bytes, and contain URLs, which may be secret.
type Store interface {
	// Get returns the entry for key, or nil.
	Get(ctx context.Context, key string) *Entry

	// Set replaces the entry for key. It will be of no use after ttl.
	Set(ctx context.Context, key string, e *Entry, ttl time.Duration)

	// Delete removes the entry for key, which must not be returned again.
	Delete(ctx context.Context, key string)
}

// NewMemory returns a Store that holds about maxBytes at most, keys and headers
// included. When it is full it keeps what is used most often.
func NewMemory(maxBytes int64) Store {
	return memory{otter.Must(&otter.Options[string, *Entry]{
		MaximumWeight: uint64(max(maxBytes, 1)),
		Weigher:       func(key string, e *Entry) uint32 { return uint32(min(int64(len(key))+e.size(), math.MaxUint32)) },
		// Evicting in line keeps the bound under any load, and needs no goroutine.
		Executor: func(f func()) { f() },
	})}
}

type memory struct{ entries *otter.Cache[string, *Entry] }

func (m memory) Get(_ context.Context, key string) *Entry {
	e, _ := m.entries.GetIfPresent(key)
	return e
}

func (m memory) Set(_ context.Context, key string, e *Entry, _ time.Duration) { m.entries.Set(key, e) }
func (m memory) Delete(_ context.Context, key string)                         { m.entries.Invalidate(key) }
