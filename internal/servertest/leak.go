package servertest

import (
	"context"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
)

// A goroutine inherits its parent's profiler labels. Labelling the one that
// calls Serve therefore tells a server's goroutines from those of other tests
// running beside it.

var labels atomic.Int64

func newLabel() string { return "server-" + strconv.FormatInt(labels.Add(1), 10) }

func labelGoroutine(label string) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("servertest", label)))
}

// labelledStacks returns the stacks of the goroutines that carry label.
func labelledStacks(label string) string {
	var all, found strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&all, 1) // a Builder cannot fail
	for stack := range strings.SplitSeq(all.String(), "\n\n") {
		if strings.Contains(stack, strconv.Quote(label)) {
			found.WriteString(stack + "\n\n")
		}
	}
	return found.String()
}
