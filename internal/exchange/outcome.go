package exchange

import (
	"context"
	"errors"
	"net/http"
)

// StatusClientGone is recorded, as in nginx, for a request that failed because its client left.
const StatusClientGone = 499

// FinalStatus returns the status to record for a handler that has ended, by returning err or else
// by a panic, given what it has written.
func FinalStatus(ctx func() context.Context, written int, returned bool, err error) int {
	switch {
	case written == 0 && returned && err == nil:
		return http.StatusOK
	case written != 0 && written != http.StatusInternalServerError:
		return written
	case errors.Is(err, context.Canceled) && errors.Is(ctx().Err(), context.Canceled):
		return StatusClientGone
	}
	return http.StatusInternalServerError
}
