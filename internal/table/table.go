// Package table is a bounded map for state that is kept per origin or per key.
package table

import (
	"crypto/sha256"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// maxKey is the longest key that is kept as it is. A longer one is hashed.
const maxKey = 128

// A Table makes a value for each key that it is asked for, and forgets those that
// have gone unused for longest. It is safe for concurrent use.
//
// It holds two generations. When the young one is full it replaces the old one, and
// a key that is used moves to the young one. So a key is forgotten only after half
// the table's size in other keys have been used since it was.
type Table[V any] struct {
	create func(key string) *V
	half   int
	last   atomic.Pointer[slot[V]] // spares a lock when there is one key

	mu         sync.RWMutex
	young, old map[string]*slot[V]
}

type slot[V any] struct {
	key   string
	value *V
}

// New returns a table of at most size values, which create makes.
func New[V any](size int, create func(key string) *V) *Table[V] {
	return &Table[V]{create: create, half: max(size/2, 1), young: map[string]*slot[V]{}}
}

// Get returns the value for key.
func (t *Table[V]) Get(key string) *V {
	if s := t.last.Load(); s != nil && s.key == key {
		return s.value
	}
	if len(key) > maxKey {
		sum := sha256.Sum256([]byte(key))
		key = string(sum[:])
	}
	t.mu.RLock()
	s := t.young[key]
	t.mu.RUnlock()
	if s == nil {
		s = t.promote(key)
	}
	return s.value
}

func (t *Table[V]) promote(key string) *slot[V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.young[key]
	if s != nil {
		return s
	}
	if s = t.old[key]; s != nil {
		delete(t.old, key)
	} else {
		own := strings.Clone(key) // it may be a slice of a whole request
		s = &slot[V]{own, t.create(own)}
	}
	if len(t.young) == t.half {
		t.young, t.old = map[string]*slot[V]{}, t.young
	}
	t.young[s.key] = s
	t.last.Store(s)
	return s
}

// Values yields the values that the table had when it was called.
func (t *Table[V]) Values() iter.Seq[*V] {
	t.mu.RLock()
	slots := slices.AppendSeq(slices.Collect(maps.Values(t.young)), maps.Values(t.old))
	t.mu.RUnlock()
	return func(yield func(*V) bool) {
		for _, s := range slots {
			if !yield(s.value) {
				return
			}
		}
	}
}
