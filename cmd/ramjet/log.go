package main

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// maxPendingLog bounds the lines that wait for a terminal or pipe that is not keeping up.
	maxPendingLog = 4 << 20

	// logPatience is how long the command waits for those as it ends.
	logPatience = 2 * time.Second
)

// A logWriter writes lines from a goroutine, so that no request waits for the log's reader.
// Lines beyond the bound are dropped, and the log says how many.
type logWriter struct {
	out io.Writer

	mu      sync.Mutex
	pending []byte
	dropped int
	idle    chan struct{} // closed when the goroutine ends; nil if there is none
}

func (w *logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending)+len(line) > maxPendingLog {
		w.dropped++
	} else {
		w.pending = append(w.pending, line...)
	}
	if w.idle == nil {
		w.idle = make(chan struct{})
		go w.drain()
	}
	return len(line), nil
}

func (w *logWriter) drain() {
	for lines := w.take(nil); len(lines) > 0; lines = w.take(lines) {
		_, _ = w.out.Write(lines) // there is nowhere left to report a failure
	}
}

// take returns what is pending, and keeps spare for what comes next.
func (w *logWriter) take(spare []byte) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	lines := w.pending
	if w.dropped > 0 {
		lines = fmt.Appendf(lines, "ramjet: %d lines were dropped because the log was not being read\n", w.dropped)
	}
	if w.pending, w.dropped = spare[:0], 0; len(lines) == 0 {
		close(w.idle)
		w.idle = nil
	}
	return lines
}

// flush waits for the lines that have been written.
func (w *logWriter) flush() {
	w.mu.Lock()
	idle := w.idle
	w.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(logPatience):
		}
	}
}
