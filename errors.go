package ramjet

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/ramjet/ramjet/internal/filter"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/server"
)

// An Error is an error with a status for the response.
type Error struct {
	Status  int    // outside 200 to 999, it counts as 500
	Message string // for the client; empty means the status's name
	Err     error  // the cause, which is never sent
}

func (e *Error) Error() string {
	text := strconv.Itoa(e.status()) + " " + e.message()
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

func (e *Error) status() int {
	if e.Status < 200 || e.Status > 999 {
		return http.StatusInternalServerError
	}
	return e.Status
}

func (e *Error) message() string {
	if e.Message == "" {
		return http.StatusText(e.status())
	}
	return e.Message
}

// run calls h and renders its error.
func (c *Context) run(h Handler) error {
	err := h(c)
	if err != nil {
		c.render(err)
	}
	return err
}

func (c *Context) render(err error) {
	if c.rendered != nil && (c.begun() || errors.Is(c.rendered, http.ErrAbortHandler)) {
		// Outer layers pass the error on or translate it. The answer stands, unless a
		// panic has lost it.
		return
	}
	if e, ok := err.(*Error); ok && e == nil { //nolint:errorlint // unwrapping it would panic
		err = errors.New("ramjet: a nil *Error was returned as an error")
	}
	first := c.rendered == nil
	if c.rendered = err; c.tooLate() {
		if first && !errors.Is(err, http.ErrHandlerTimeout) && !errors.Is(err, context.DeadlineExceeded) {
			c.log(err)
		}
		return
	}
	if c.begun() || errors.Is(err, http.ErrAbortHandler) {
		c.abort()
	} else {
		c.forgetContent()
	}
	for g := c.endpoint.group; g != nil; g = g.parent {
		if g.onError != nil {
			if g.onError(c, err); c.begun() {
				return
			}
			break
		}
	}
	c.renderDefault(err)
}

// tooLate reports whether middleware answers in place of this handler, which can then neither
// write that answer nor abort it. If not, none will.
func (c *Context) tooLate() bool {
	for w := c.writer; w != nil; w = w.outer {
		if contested, ok := w.ResponseWriter.(filter.Contested); ok && !contested.ClaimResponse() {
			return true
		}
	}
	return false
}

func (c *Context) abort() {
	if c.native() {
		c.exchange.Abort()
		return
	}
	if c.tooLate() {
		return
	}
	// Wrapped middleware that has timed out may have put a response of its own, with
	// another status, in place of this one.
	if c.writer.status != 0 && c.exchange == nil && c.request.Context().Err() != nil {
		c.writer.abort(int32(c.writer.status))
	} else {
		c.writer.abort(abortAlways)
	}
}

// contentHeaders describe the content that an error takes the place of.
var contentHeaders = [...]string{"Content-Disposition", "Content-Length", "Content-Type", "Etag", "Last-Modified"}

func (c *Context) forgetContent() {
	var h interface {
		Get(name string) string
		Del(name string)
	}
	if c.native() {
		h = &c.exchange.Response.Header
	} else {
		h = c.writer.Header()
	}
	for _, name := range contentHeaders {
		h.Del(name)
	}
	// Permission to cache was meant for the content. A restriction still holds.
	if rule := h.Get("Cache-Control"); !message.HasToken(rule, "no-store") &&
		!message.HasToken(rule, "no-cache") && !message.HasToken(rule, "private") {
		h.Del("Cache-Control")
		h.Del("Expires")
	}
	// An encoding that was set before we were called is that of the writer.
	if c.writer == nil || !c.writer.encodes {
		h.Del("Content-Encoding")
	}
}

func (c *Context) renderDefault(err error) {
	answer, ok := errors.AsType[*Error](err)
	if !ok {
		answer = &Error{Status: http.StatusInternalServerError}
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			answer.Status = http.StatusRequestEntityTooLarge
		} else if errors.Is(err, context.DeadlineExceeded) && errors.Is(c.Context().Err(), context.DeadlineExceeded) {
			answer.Status = http.StatusServiceUnavailable
		}
	}
	if c.begun() || answer.status() >= 500 && (!ok || answer.Err != nil) {
		c.log(err)
	}
	if c.begun() || errors.Is(err, http.ErrAbortHandler) {
		return
	}
	// Failing to send it means that the client has gone.
	if status := answer.status(); status == http.StatusNoContent || status == http.StatusNotModified {
		c.WriteHeader(status)
	} else {
		c.SetHeader("X-Content-Type-Options", "nosniff")
		_ = c.String(status, answer.message()+"\n")
	}
}

func (c *Context) log(err error) {
	ctx, level := c.Context(), slog.LevelError
	switched := c.writer != nil && c.writer.status == http.StatusSwitchingProtocols
	if errors.Is(err, http.ErrAbortHandler) || (switched || errors.Is(ctx.Err(), context.Canceled)) && server.IsDisconnect(err) {
		level = slog.LevelDebug // clients leave all the time
	}
	var logger *slog.Logger
	if c.exchange != nil {
		logger = c.exchange.Conn().Logger
	} else {
		logger = server.Logger(ctx)
	}
	logger.Log(ctx, level, "ramjet: handler failed", "method", c.Method(), "path", c.Path(), "error", err)
}
