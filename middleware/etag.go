package middleware

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"strings"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/filter"
	"github.com/ramjet/ramjet/internal/message"
)

// ETag gives a 200 to a GET or HEAD an ETag made from its content, unless it has one or is
// marked no-store, and sends 304 in its place if the client has it already. A response that is
// written in pieces gets none if it is flushed, passes 1 MiB or declares trailers.
func ETag() ramjet.Middleware {
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		if method := c.Method(); method != http.MethodGet && method != http.MethodHead {
			return next(c)
		}
		return filtered(c, &tagger{known: strings.Join(c.HeaderValues("If-None-Match"), ",")}, next)
	})
}

type tagger struct{ known string }

func needsTag(h filter.Header, status int) bool {
	return status == http.StatusOK && h.Get("Etag") == "" && !message.HasItem(h.Values("Cache-Control"), "no-store")
}

func (*tagger) Hold(h filter.Header, status int) int {
	if needsTag(h, status) {
		return 1 << 20
	}
	return 0
}

func (t *tagger) Whole(h filter.Header, status int, content []byte) (int, []byte) {
	if needsTag(h, status) {
		sum := sha256.Sum256(content)
		h.Set("Etag", `"`+base64.RawURLEncoding.EncodeToString(sum[:15])+`"`)
	}
	if t.unmodified(h, status) {
		return http.StatusNotModified, nil
	}
	return status, content
}

func (t *tagger) Stream(h filter.Header, status int, _ []byte, _ io.Writer) (int, filter.Encoder) {
	if t.unmodified(h, status) {
		return http.StatusNotModified, discard{io.Discard}
	}
	return status, nil
}

// unmodified reports whether to answer 304, and if so readies the header.
func (t *tagger) unmodified(h filter.Header, status int) bool {
	if status != http.StatusOK || t.known == "" || !message.MatchesETag(t.known, h.Get("Etag")) {
		return false
	}
	for _, name := range [...]string{"Content-Encoding", "Content-Length", "Content-Type"} {
		h.Del(name)
	}
	return true
}

type discard struct{ io.Writer }

func (discard) Flush() error { return nil }
func (discard) Close() error { return nil }
