package layer

import (
	"context"
	"log/slog"
	"net/http"
)

// Debugging reports whether logger, which may be nil, wants debug records. Callers ask
// before they build one.
func Debugging(ctx context.Context, logger *slog.Logger) bool {
	return logger != nil && logger.Enabled(ctx, slog.LevelDebug)
}

// Debug logs what a layer has done with req.
func Debug(logger *slog.Logger, req *http.Request, msg string, attrs ...slog.Attr) {
	all := append([]slog.Attr{slog.String("method", Method(req)), slog.String("url", SafeURL(req.URL))}, attrs...)
	logger.LogAttrs(req.Context(), slog.LevelDebug, msg, all...)
}
