package server

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"strings"
)

// Logger returns the logger of the server that ctx came from, ours or net/http's.
func Logger(ctx context.Context) *slog.Logger {
	if v, ok := ctx.Value(serviceKey{}).(*service); ok {
		return v.Logger
	}
	if s, ok := ctx.Value(http.ServerContextKey).(*http.Server); ok {
		return NewLogger(s.ErrorLog)
	}
	return slog.Default()
}

// NewLogger returns a logger that prints to errorLog or, if that is nil, to
// whatever is slog's default at the time.
func NewLogger(errorLog *log.Logger) *slog.Logger { return slog.New(logHandler{errorLog}) }

// logHandler starts each line with the bare message, so that filters written for
// net/http's "http: TLS handshake error" keep working. Values are quoted.
type logHandler struct{ errorLog *log.Logger }

func (h logHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if h.errorLog == nil {
		return slog.Default().Enabled(ctx, level)
	}
	return level >= slog.LevelInfo
}

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	if h.errorLog == nil {
		return slog.Default().Handler().Handle(ctx, r)
	}
	var line strings.Builder
	line.WriteString(r.Message)
	r.Attrs(func(a slog.Attr) bool {
		fmt.Fprintf(&line, " %s=%q", a.Key, a.Value.String())
		return true
	})
	h.errorLog.Print(line.String())
	return nil
}

// The server puts every attribute in the record itself.
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h logHandler) WithGroup(string) slog.Handler      { return h }
