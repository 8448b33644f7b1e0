package layer

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Interruption returns why ctx has ended, in a form that matches both its Err and its
// cause, or nil.
func Interruption(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(cause, err) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return context.Cause(ctx)
}

// CalledOff reports whether ctx has been cancelled for a reason other than time.
func CalledOff(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) && !errors.Is(context.Cause(ctx), context.DeadlineExceeded)
}

// A DeadlineKey holds a func() (time.Time, bool) in the context of a call that many
// callers share. Its deadline is that of the most patient, and so can move, which a
// context's own must not.
type DeadlineKey struct{}

// HasTime reports whether anybody will still be waiting after d.
func HasTime(ctx context.Context, d time.Duration) bool {
	deadline, ok := ctx.Deadline()
	if !ok {
		if shared, isShared := ctx.Value(DeadlineKey{}).(func() (time.Time, bool)); isShared {
			deadline, ok = shared()
		}
	}
	return !ok || time.Until(deadline) > d
}
