package middleware

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ramjet/ramjet"
)

// Timeout is like [Deadline], but answers 503 after d even if the handler goes on, whose writes
// then fail. A response that has begun in time is the handler's to finish.
//
// For that the handler runs on a goroutine of its own, with net/http's types, as inside
// [ramjet.WrapMiddleware]. Put a [ConcurrencyLimit] inside it to bound those that run on.
func Timeout(d time.Duration) ramjet.Middleware {
	require(d > 0, "Timeout's d", "is not positive")
	bridge := ramjet.WrapMiddleware(func(inner http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { raceOf(r.Context()).run(d, inner, w, r) })
	})
	return func(next ramjet.Handler) ramjet.Handler {
		raced := bridge(func(c *ramjet.Context) error {
			w := raceOf(c.Context())
			if err := next(c); w.claim() {
				return err
			}
			return nil // the answer is no longer this one's to give
		})
		return func(c *ramjet.Context) error {
			w := new(race)
			c.SetContext(context.WithValue(c.Context(), raceKey{}, w))
			if err := raced(c); w.isWon() {
				return err
			}
			return &ramjet.Error{Status: http.StatusServiceUnavailable, Message: "the request took too long"}
		}
	}
}

type raceKey struct{}

func raceOf(ctx context.Context) *race { return ctx.Value(raceKey{}).(*race) }

// A race is the writer of a handler that may be too late. The handler wins it by beginning the
// response, or by returning, before the deadline.
type race struct {
	outer    http.ResponseWriter
	header   http.Header
	deadline time.Time

	mu        sync.Mutex
	won, lost bool
}

func (w *race) run(d time.Duration, inner http.Handler, outer http.ResponseWriter, r *http.Request) {
	w.outer, w.header, w.deadline = outer, outer.Header().Clone(), time.Now().Add(d)
	ctx, cancel := context.WithDeadline(r.Context(), w.deadline)
	defer cancel()
	r = r.WithContext(ctx)
	ended := make(chan any, 1) // with what to panic with, if anything
	go func() {
		var outcome any = http.ErrAbortHandler // stands if the goroutine exits
		defer func() {
			p := recover()
			switch won := w.claim(); {
			case p == nil || p == http.ErrAbortHandler: //nolint:errorlint // as in net/http, only the value itself is silent
			case won:
				outcome = fmt.Sprintf("%v\n\n%s", p, debug.Stack())
			default:
				logPanic(ctx, r.Method, r.URL.Path, p, debug.Stack())
			}
			ended <- outcome
		}()
		inner.ServeHTTP(w, r)
		outcome = nil
	}()
	var outcome any
	select {
	case outcome = <-ended:
	case <-time.After(d):
		if w.isWon() {
			outcome = <-ended
		}
	}
	if w.isWon() {
		if maps.Copy(outer.Header(), w.header); outcome != nil { // the copy is for trailers
			panic(outcome)
		}
	}
}

// isWon settles the race, if the handler has not.
func (w *race) isWon() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost = !w.won
	return w.won
}

// claim wins the race for the handler if it can, and reports whether it has.
func (w *race) claim() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.won && !w.lost && time.Now().Before(w.deadline) {
		w.won = true
		clear(w.outer.Header())
		maps.Copy(w.outer.Header(), w.header)
	}
	return w.won
}

func (w *race) Header() http.Header { return w.header }

// WriteHeader drops an interim response, which could not be taken back.
func (w *race) WriteHeader(status int) {
	if (status >= http.StatusOK || status == http.StatusSwitchingProtocols) && w.claim() {
		w.outer.WriteHeader(status)
	}
}

func (w *race) Write(p []byte) (int, error) {
	if !w.claim() {
		return 0, http.ErrHandlerTimeout
	}
	return w.outer.Write(p)
}

func (w *race) FlushError() error {
	if !w.claim() {
		return http.ErrHandlerTimeout
	}
	return http.NewResponseController(w.outer).Flush()
}

func (w *race) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !w.claim() {
		return nil, nil, http.ErrHandlerTimeout
	}
	return http.NewResponseController(w.outer).Hijack()
}

func (w *race) SetReadDeadline(t time.Time) error {
	return w.control(func(c *http.ResponseController) error { return c.SetReadDeadline(t) })
}

func (w *race) SetWriteDeadline(t time.Time) error {
	return w.control(func(c *http.ResponseController) error { return c.SetWriteDeadline(t) })
}

func (w *race) EnableFullDuplex() error {
	return w.control((*http.ResponseController).EnableFullDuplex)
}

func (w *race) control(f func(*http.ResponseController) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lost {
		return http.ErrHandlerTimeout
	}
	return f(http.NewResponseController(w.outer))
}
