package middleware

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/filter"
	"github.com/ramjet/ramjet/internal/message"
)

// CompressOptions are the settings of [Compress]. The zero value is a good default.
type CompressOptions struct {
	// Encodings are the codings to use, in the order that settles a client's ties. If it is
	// empty they are "zstd", "br" and "gzip".
	Encodings []string

	// MinSize is the size below which a response is left as it is. 0 means 1,024 bytes.
	MinSize int

	// Types, if not empty, are the media types to compress, in place of text, JSON, XML,
	// JavaScript, SVG, WebAssembly and uncompressed fonts.
	Types []string
}

// Compress compresses responses for clients that accept that. What is flushed is sent at once.
//
// It leaves alone ranges, event streams, and responses that have a Content-Encoding or a digest or
// are marked no-transform. It makes the ETag of what it compresses weak. The size of a compressed
// response can give away a secret in it that stands beside text of an attacker's choosing.
func Compress(opts CompressOptions) ramjet.Middleware {
	require(opts.MinSize >= 0, "CompressOptions.MinSize", "is negative")
	opts.MinSize, opts.Types = cmp.Or(opts.MinSize, 1024), slices.Clone(opts.Types)
	for i, kind := range opts.Types {
		major, minor, _ := strings.Cut(kind, "/")
		require(message.IsToken(major) && message.IsToken(minor) && minor != "*", "CompressOptions.Types", "has %q, which is not a media type", kind)
		opts.Types[i] = strings.ToLower(kind)
	}
	if opts.Encodings = slices.Clone(opts.Encodings); len(opts.Encodings) == 0 {
		opts.Encodings = []string{"zstd", "br", "gzip"}
	}
	for _, coding := range opts.Encodings {
		require(encoders[coding] != nil, "CompressOptions.Encodings", "has %q, which is not zstd, br or gzip", coding)
	}
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		f := &compressor{opts: &opts, coding: chooseCoding(c.HeaderValues("Accept-Encoding"), opts.Encodings)}
		f.known = strings.Join(c.HeaderValues("If-None-Match"), ",")
		defer f.release()
		return filtered(c, f, next)
	})
}

func chooseCoding(accept, offered []string) (best string) {
	most := 0.0
	for _, coding := range offered {
		if weight := message.Weight(accept, coding); weight > most {
			best, most = coding, weight
		}
	}
	return best
}

// An encoder is reused from one response to the next.
type encoder struct {
	resettable
	out bytes.Buffer // for a whole response
}

type resettable interface {
	filter.Encoder
	Reset(io.Writer)
}

// The levels are those that suit content made for one request. They and the options are valid.
var encoders = map[string]*sync.Pool{
	"gzip": {New: func() any { return &encoder{resettable: gzip.NewWriter(nil)} }},
	"br": {New: func() any {
		return &encoder{resettable: brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 4, LGWin: 19})}
	}},
	"zstd": {New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(512<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true),
			zstd.WithAllLitEntropyCompression(true)) // or text without repeats would grow
		return &encoder{resettable: w}
	}},
}

// A compressor is the filter of one response.
type compressor struct {
	opts    *CompressOptions
	coding  string // "" if the client takes none
	known   string // the request's If-None-Match
	encoder *encoder
}

func (f *compressor) release() {
	if e := f.encoder; e != nil {
		e.Reset(io.Discard) // the pool must not keep the response alive
		if e.out.Reset(); e.out.Cap() > 1<<20 {
			e.out = bytes.Buffer{}
		}
		encoders[f.coding].Put(e)
	}
}

func (f *compressor) Hold(filter.Header, int) int { return f.opts.MinSize }

func (f *compressor) Whole(h filter.Header, status int, content []byte) (int, []byte) {
	if !f.begin(h, status, content, int64(len(content))) {
		return status, content
	}
	e := f.encoder
	e.Reset(&e.out)
	_, _ = e.Write(content) // a Buffer cannot fail
	_ = e.Close()
	return status, e.out.Bytes()
}

func (f *compressor) Stream(h filter.Header, status int, start []byte, w io.Writer) (int, filter.Encoder) {
	size, known := message.ParseLength(h.Get("Content-Length"))
	if !known {
		size = int64(f.opts.MinSize)
	}
	if !f.begin(h, status, start, size) {
		return status, nil
	}
	f.encoder.Reset(w)
	return status, f.encoder
}

// begin decides whether to compress, and readies the header either way.
func (f *compressor) begin(h filter.Header, status int, start []byte, size int64) bool {
	if h.Get("Content-Encoding") != "" || message.HasItem(h.Values("Cache-Control"), "no-transform") ||
		h.Get("Content-Digest") != "" || h.Get("Repr-Digest") != "" {
		return false
	}
	kind, etag := h.Get("Content-Type"), h.Get("Etag")
	if status == http.StatusNotModified { // which must agree with the response that the client has
		if addVary(h); etag != "" && strings.Contains(f.known, "W/"+etag) {
			h.Set("Etag", "W/"+etag)
		}
		return false
	}
	if len(start) > 0 && !hasType(h) {
		kind = http.DetectContentType(start)
	}
	if !message.BodyAllowed(status) || !f.compressible(kind) {
		return false
	}
	if addVary(h); f.coding == "" || size < int64(f.opts.MinSize) || status == http.StatusPartialContent {
		return false
	}
	h.Set("Content-Type", kind) // it could no longer be detected
	h.Set("Content-Encoding", f.coding)
	h.Del("Accept-Ranges")
	if strings.HasPrefix(etag, `"`) {
		h.Set("Etag", "W/"+etag)
	}
	f.encoder = encoders[f.coding].Get().(*encoder)
	return true
}

// hasType reports whether the type is settled. An empty or nil one says that none is to be guessed.
func hasType(h filter.Header) bool {
	if h, ok := h.(http.Header); ok {
		_, set := h["Content-Type"]
		return set
	}
	return h.Get("Content-Type") != "" || h.Values("Content-Type") != nil
}

func addVary(h filter.Header) {
	if vary := h.Values("Vary"); !message.HasItem(vary, "Accept-Encoding") && !message.HasItem(vary, "*") {
		h.Add("Vary", "Accept-Encoding")
	}
}

func (f *compressor) compressible(contentType string) bool {
	kind, _, _ := strings.Cut(contentType, ";")
	if kind = strings.ToLower(message.TrimSpace(kind)); len(f.opts.Types) > 0 {
		return slices.Contains(f.opts.Types, kind)
	}
	switch kind {
	case "text/event-stream": // an encoder for each open stream would cost a megabyte
		return false
	case "application/json", "application/x-ndjson", "application/xml", "application/javascript", "application/wasm",
		"application/yaml", "font/ttf", "font/otf":
		return true
	}
	return strings.HasPrefix(kind, "text/") || strings.HasSuffix(kind, "+xml") ||
		strings.HasSuffix(kind, "+json") && !strings.HasPrefix(kind, "application/grpc") && kind != "application/connect+json"
}
