package table_test

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	lt "github.com/ramjet/ramjet/internal/layertest"
	"github.com/ramjet/ramjet/internal/table"
)

func newTable(size int) *table.Table[string] {
	return table.New(size, func(key string) *string { return &key })
}

func TestIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	const size = 10
	tab := newTable(size)
	hot, cold := tab.Get("hot"), tab.Get("cold")
	for i := range 100 {
		if key := strconv.Itoa(i); *tab.Get(key) != key {
			t.Fatalf("%s has another key's value", key)
		}
		if i%(size/2-1) == 0 && tab.Get("hot") != hot {
			t.Fatal("a key in use was forgotten")
		}
		if n := len(slices.Collect(tab.Values())); n > size {
			t.Fatalf("the table has %d values", n)
		}
	}
	if tab.Get("cold") == cold {
		t.Error("an unused key was kept")
	}
}

func TestLongKeysAreShortenedButDistinct(t *testing.T) {
	tab, long := newTable(10), strings.Repeat("k", 1<<16)
	a, b := tab.Get(long+"a"), tab.Get(long+"b")
	if a == b || tab.Get(long+"a") != a || len(*a) > 128 {
		t.Errorf("got keys %.40q and %.40q", *a, *b)
	}
}

func TestConcurrentCallersShareAValue(t *testing.T) {
	tab := table.New(100, func(string) *atomic.Int32 { return new(atomic.Int32) })
	lt.Together(8, func() {
		for i := range 50 {
			tab.Get(strconv.Itoa(i)).Add(1)
		}
	})
	for count := range tab.Values() {
		if count.Load() != 8 {
			t.Errorf("a value was had by %d callers, want 8", count.Load())
		}
	}
}
