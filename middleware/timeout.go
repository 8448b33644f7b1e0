package middleware

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/message"
)

// Timeout is like [Deadline], but answers 503 after d even if the handler goes on, whose writes
// then fail and whose error is only logged. A response that has begun in time is the handler's to
// finish, though its context still ends. Interim responses are not sent.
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
			if err := next(c); w.ClaimResponse() {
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
	begun    bool // outer has been given the header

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
			switch won := w.ClaimResponse(); {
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
		if w.finish(); outcome != nil {
			panic(outcome)
		}
	}
}

// finish passes on the header if nothing has been written, and otherwise only the trailers: the
// rest may since have been changed to suit an encoding.
func (w *race) finish() {
	if !w.begun {
		w.begin()
		return
	}
	declared := w.header["Trailer"]
	for name, values := range w.header {
		if strings.HasPrefix(name, http.TrailerPrefix) || message.HasItem(declared, name) {
			w.outer.Header()[name] = values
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

// ClaimResponse wins the race for the handler if it can, and reports whether it has.
func (w *race) ClaimResponse() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.won = w.won || !w.lost && time.Now().Before(w.deadline)
	return w.won
}

// begin readies outer to be written to, and reports whether it may be.
func (w *race) begin() bool {
	if !w.begun && w.ClaimResponse() {
		w.begun = true
		clear(w.outer.Header())
		maps.Copy(w.outer.Header(), w.header)
	}
	return w.begun
}

func (w *race) Header() http.Header { return w.header }

// WriteHeader drops an interim response, which could not be taken back.
func (w *race) WriteHeader(status int) {
	if !message.IsInterim(status) && w.begin() {
		w.outer.WriteHeader(status)
	}
}

func (w *race) Write(p []byte) (int, error) {
	if !w.begin() {
		return 0, http.ErrHandlerTimeout
	}
	return w.outer.Write(p)
}

// ReadFrom keeps sendfile.
func (w *race) ReadFrom(src io.Reader) (int64, error) {
	if !w.begin() {
		return 0, http.ErrHandlerTimeout
	}
	return io.Copy(w.outer, src)
}

func (w *race) FlushError() error {
	if !w.begin() {
		return http.ErrHandlerTimeout
	}
	return http.NewResponseController(w.outer).Flush()
}

func (w *race) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !w.begin() {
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
