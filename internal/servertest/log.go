package servertest

import (
	"strings"
	"sync"
	"testing"
)

// Log collects what is written to it. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await waits until the log contains text.
func (l *Log) Await(t testing.TB, text string) {
	t.Helper()
	if !poll(func() bool { return strings.Contains(l.String(), text) }) {
		t.Fatalf("log lacks %q:\n%s", text, l)
	}
}
