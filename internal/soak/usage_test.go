package soak

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// A usage is what the process holds.
type usage struct {
	Heap, Stacks int // live bytes
	Goroutines   int
	Descriptors  int // 0 where they cannot be listed
}

func measure() usage {
	runtime.GC()
	runtime.GC() // which empties every sync.Pool
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	open, _ := os.ReadDir("/dev/fd")
	return usage{int(m.HeapAlloc), int(m.StackInuse), runtime.NumGoroutine(), len(open)}
}

func (u usage) String() string {
	return fmt.Sprintf("heap %d KiB, stacks %d KiB, %d goroutines, %d descriptors", u.Heap>>10, u.Stacks>>10, u.Goroutines, u.Descriptors)
}

// within leaves stacks to the count of goroutines: the runtime keeps those of ended ones.
func (u usage) within(base, slack usage) bool {
	return u.Heap <= base.Heap+slack.Heap && u.Goroutines <= base.Goroutines+slack.Goroutines &&
		u.Descriptors <= base.Descriptors+slack.Descriptors
}

// baseline is measure, once the runtime's poller has its own descriptors.
func baseline(t *testing.T) usage {
	_ = st.Listen(t).Close()
	return measure()
}

// expectReturn waits until the process holds no more than it did.
func expectReturn(t *testing.T, base usage) {
	t.Helper()
	deadline := time.Now().Add(patience)
	u := measure()
	for ; !u.within(base, usage{Heap: 2 << 20}); u = measure() {
		if time.Now().After(deadline) {
			var stacks strings.Builder
			_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder cannot fail
			t.Fatalf("left with %v, from %v\n%s", u, base, &stacks)
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Logf("at the end: %v; at the start: %v", u, base)
}
