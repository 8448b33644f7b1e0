package middleware

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/view"
)

// RequestIDOptions are the settings of [RequestID]. The zero value is a good default.
type RequestIDOptions struct {
	// Header carries the id. Empty means X-Request-Id.
	Header string

	// TrustIncoming keeps the id that a request comes with, if it is at most 128 letters,
	// digits and -_.:=+/. Set it behind a proxy that gives ids.
	TrustIncoming bool
}

// RequestID gives each request an id of 32 random hex digits, in its context and in a header of
// its response.
func RequestID(opts RequestIDOptions) ramjet.Middleware {
	header := http.CanonicalHeaderKey(cmp.Or(opts.Header, "X-Request-Id"))
	requireTokens("RequestIDOptions.Header", header)
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		ctx := &identified{Context: c.Context()}
		if opts.TrustIncoming && isID(c.Header(header)) {
			ctx.id = c.Header(header)
		} else {
			var random [16]byte
			binary.LittleEndian.PutUint64(random[:], rand.Uint64())
			binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
			hex.Encode(ctx.digits[:], random[:])
			ctx.id = view.String(ctx.digits[:])
		}
		c.SetContext(ctx)
		c.SetHeader(header, ctx.id)
		return next(c)
	})
}

func isID(s string) bool {
	return s != "" && len(s) <= 128 && !strings.ContainsFunc(s, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("-_.:=+/", r)
	})
}

// An identified is a context and its id, in one allocation.
type identified struct {
	context.Context
	id     string
	digits [32]byte
}

type requestIDKey struct{}

func (c *identified) Value(key any) any {
	if key == (requestIDKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// RequestIDFrom returns the id that [RequestID] has put in a context, or "".
func RequestIDFrom(ctx context.Context) string {
	if c, ok := ctx.Value(requestIDKey{}).(*identified); ok {
		return c.id
	}
	return ""
}
