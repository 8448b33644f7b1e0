package websocket

import (
	"context"
	"net"
	"sync"
)

// A turn is the right to read, or to write a message. While its holder is on the socket,
// the end of the holder's context interrupts that.
//
// Programs pass the same context again and again, so it stays watched between calls.
type turn struct {
	held      chan struct{} // full while the turn is held
	interrupt func(cause error)

	mu          sync.Mutex
	watched     <-chan struct{}
	stop        func() bool
	active      bool // a call with the watched context is under way
	interrupted bool
	over        bool
}

func (t *turn) init(interrupt func(error)) { t.held, t.interrupt = make(chan struct{}, 1), interrupt }

func (t *turn) tryTake() bool {
	select {
	case t.held <- struct{}{}:
		return true
	default:
		return false
	}
}

// take returns the error of ctx, or net.ErrClosed if closed is, in place of the turn.
func (t *turn) take(ctx context.Context, closed <-chan struct{}) error {
	if err := ctx.Err(); err != nil || t.tryTake() {
		return err
	}
	select {
	case t.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-closed:
		return net.ErrClosed
	}
}

func (t *turn) isHeld() bool { return len(t.held) > 0 }

func (t *turn) give() { <-t.held }

// watch has ctx interrupt the holder, until unwatch.
func (t *turn) watch(ctx context.Context) {
	done := ctx.Done()
	if done == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.active = true; done == t.watched || t.over {
		return
	}
	if t.stop != nil {
		t.stop()
	}
	t.watched, t.stop = done, context.AfterFunc(ctx, func() { t.fire(ctx) })
}

func (t *turn) fire(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx.Done() != t.watched {
		return
	}
	if t.watched = nil; t.active { // a later call with ctx must be interrupted anew
		t.interrupted = true
		t.interrupt(ctx.Err())
	}
}

// unwatch reports whether there has been an interruption.
func (t *turn) unwatch() (interrupted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	interrupted, t.active, t.interrupted = t.interrupted, false, false
	return interrupted
}

// stopWatching keeps a context that lives on from keeping the connection alive.
func (t *turn) stopWatching() {
	go func() { // the caller may be interrupt
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.over = true; t.stop != nil {
			t.stop()
		}
	}()
}
