package client

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// logged writes a debug record of each attempt.
type logged struct {
	next   http.RoundTripper
	logger *slog.Logger
}

func (l logged) RoundTrip(req *http.Request) (*http.Response, error) {
	if !layer.Debugging(req.Context(), l.logger) {
		return l.next.RoundTrip(req)
	}
	start := time.Now()
	resp, err := l.next.RoundTrip(req)
	attrs := []slog.Attr{slog.Duration("duration", time.Since(start)), redacted("request", req.Header)}
	if err != nil {
		attrs = append(attrs, slog.Any("error", layer.Describe(req, err)))
	} else if resp != nil {
		attrs = append(attrs, slog.Int("status", resp.StatusCode), redacted("response", resp.Header))
	}
	layer.Debug(l.logger, req, "client: attempt", attrs...)
	return resp, err
}

// plainFields are those whose values are logged. Any other could be a secret: APIs
// have credentials under every name, and URLs in Location and Referer have queries.
var plainFields = []string{
	"Accept", "Accept-Encoding", "Accept-Language", "Accept-Ranges", "Age", "Allow", "Cache-Control", "Cache-Status",
	"Connection", "Content-Encoding", "Content-Language", "Content-Length", "Content-Range", "Content-Type", "Date",
	"Etag", "Expect", "Expires", "If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since",
	"Last-Modified", "Pragma", "Range", "Retry-After", "Server", "Te", "Traceparent", "Upgrade", "User-Agent", "Vary",
	"Via", "X-Request-Id",
}

func redacted(key string, h http.Header) slog.Attr {
	attrs := make([]slog.Attr, 0, len(h))
	for _, name := range slices.Sorted(maps.Keys(h)) {
		value := "[redacted]"
		if slices.Contains(plainFields, http.CanonicalHeaderKey(name)) {
			value = strings.Join(h[name], ", ")
		}
		attrs = append(attrs, slog.String(name, value))
	}
	return slog.GroupAttrs(key, attrs...)
}
