package layertest

import (
	"testing"
	"testing/synctest"
	"time"
)

// Run runs a subtest on a fake clock.
func Run(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// WantElapsed checks the time since start, on a fake clock.
func WantElapsed(t testing.TB, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); got != want {
		t.Errorf("took %v, want %v", got, want)
	}
}
