package middleware

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/exchange"
)

// AccessLog logs each request once it has been answered, to slog's default logger if logger is
// nil. The record is "request", with method, path, route, status, bytes, duration and client,
// and with request_id and error where there is one. Its level is Error from status 500 up, and
// otherwise Info. The query, which may be secret, is left out. A request that failed because its
// client left has the status 499.
func AccessLog(logger *slog.Logger) ramjet.Middleware {
	return around(func(c *ramjet.Context, next ramjet.Handler) (err error) {
		start, returned := time.Now(), false
		defer func() { logRequest(cmp.Or(logger, slog.Default()).Handler(), c, start, returned, err) }()
		err = next(c)
		returned = true
		return err
	})
}

// clip keeps one request from writing a megabyte to the log.
func clip(text string) string { return text[:min(len(text), 2048)] }

func logRequest(h slog.Handler, c *ramjet.Context, start time.Time, returned bool, err error) {
	status, size := c.Written()
	status = exchange.FinalStatus(c.Context, status, returned, err)
	if c.Method() == http.MethodHead {
		size = 0 // what the handler wrote was not sent
	}
	ctx, level := c.Context(), slog.LevelInfo
	if status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	if !h.Enabled(ctx, level) {
		return
	}
	took := time.Since(start)
	attrs := append(make([]slog.Attr, 0, 9),
		slog.String("method", clip(c.Method())), slog.String("path", clip(c.Path())), slog.String("route", c.Route()),
		slog.Int("status", status), slog.Int64("bytes", size), slog.Duration("duration", took),
		slog.String("client", ClientIP(c)),
	)
	if id := RequestIDFrom(ctx); id != "" {
		attrs = append(attrs, slog.String("request_id", id))
	}
	// An Error says no more than the status, unless it has a cause or came too late to set that.
	if e, ok := errors.AsType[*ramjet.Error](err); err != nil && (!ok || e != nil && (e.Err != nil || e.Status != status)) {
		attrs = append(attrs, slog.Any("error", err))
	} else if !returned {
		attrs = append(attrs, slog.String("error", "panic"))
	}
	// Going to the handler spares the logger's search for a caller, which would be this one.
	record := slog.NewRecord(start.Add(took), level, "request", 0)
	record.AddAttrs(attrs...)
	_ = h.Handle(ctx, record) // as a Logger does
}
