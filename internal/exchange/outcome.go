package exchange

import "net/http"

// FinalStatus returns the status to record for a handler that has ended, by returning or else
// by a panic, given what it has written.
func FinalStatus(written int, returned bool) int {
	switch {
	case written != 0:
		return written
	case returned:
		return http.StatusOK
	}
	return http.StatusInternalServerError
}
