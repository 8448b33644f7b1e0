package transport

import (
	"context"
	"time"
)

// An instant is a reading of the monotonic clock. It is never 0.
type instant = time.Duration

var epoch = time.Now().Add(-time.Second)

func now() instant { return time.Since(epoch) }

// A watchdog calls fire, on another goroutine, when a context ends or a deadline
// passes. It can be used again after a stop that returned true.
type watchdog struct {
	fire        func()
	timer       *time.Timer
	timing      bool
	stopContext func() bool
}

func (w *watchdog) start(ctx context.Context, deadline time.Time) {
	if ctx.Done() != nil {
		w.stopContext = context.AfterFunc(ctx, w.fire)
	}
	switch w.timing = !deadline.IsZero(); {
	case !w.timing:
	case w.timer == nil:
		w.timer = time.AfterFunc(time.Until(deadline), w.fire)
	default:
		w.timer.Reset(time.Until(deadline))
	}
}

// stop reports whether fire has not been called, and now will not be.
func (w *watchdog) stop() bool {
	quiet := w.stopContext == nil || w.stopContext()
	if w.timing && !w.timer.Stop() {
		quiet = false
	}
	w.stopContext, w.timing = nil, false
	return quiet
}
