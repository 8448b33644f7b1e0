package client

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/transport"
)

// askForCompression adds Accept-Encoding, if that is the client's to decide. A range
// of a compressed body could not be decoded.
func (c *Client) askForCompression(call *transport.Call, h http.Header) bool {
	out := &call.Request
	if c.cfg.DisableCompression || out.Method == http.MethodHead || out.Method == http.MethodConnect || call.Route.OnlyHTTP1 {
		return false
	}
	for i := 0; len(h) > 0 && i < len(out.Header.Lines); i++ {
		if name := out.Header.Lines[i].Name; message.EqualFold(name, "Accept-Encoding") || message.EqualFold(name, "Range") {
			return false
		}
	}
	out.Header.Lines = append(out.Header.Lines, message.Line{Name: "Accept-Encoding", Value: "gzip, zstd, br"})
	return true
}

// A decompressor is reused from one body to the next.
type decompressor interface {
	io.Reader
	Reset(io.Reader) error
}

// maxZstdWindow is the most that RFC 9659 lets a server ask for.
const maxZstdWindow = 8 << 20

var (
	gzips   = sync.Pool{New: func() any { return new(gzip.Reader) }}
	brotlis = sync.Pool{New: func() any { return brotli.NewReader(nil) }}
	zstds   = sync.Pool{New: func() any {
		// With a concurrency of 1 it starts no goroutine. The options are valid.
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		return d
	}}
)

// decompressors returns the pool for a coding, or nil if it was not asked for.
func decompressors(coding string) *sync.Pool {
	switch {
	case message.EqualFold(coding, "gzip"), message.EqualFold(coding, "x-gzip"):
		return &gzips
	case message.EqualFold(coding, "zstd"):
		return &zstds
	case message.EqualFold(coding, "br"):
		return &brotlis
	}
	return nil
}

// decode makes r give its body decoded, and drops the fields that describe it
// encoded. Any other coding, or more than one, is left as it came.
func (r *Response) decode(call *transport.Call) {
	at := r.head.Find("Content-Encoding", 0)
	coding := r.head.Text(r.head.Fields[at].Value)
	pool := decompressors(coding)
	if pool == nil || r.head.Find("Content-Encoding", at+1) >= 0 || call.Reply.Bodiless || call.Reply.Tunnel {
		return
	}
	r.head.Fields = slices.DeleteFunc(r.head.Fields, func(f message.Field) bool {
		name := r.head.View(f.Name)
		return message.EqualFold(name, "Content-Encoding") || message.EqualFold(name, "Content-Length")
	})
	d := &decodedBody{Body: call.Body, coding: coding, pool: pool}
	if d.Body == nil {
		d.Body = wholeBody{bytes.NewReader(r.content)}
	}
	r.body, r.length = d, -1
}

type wholeBody struct{ *bytes.Reader }

func (wholeBody) Close() error           { return nil }
func (wholeBody) Trailer() *message.Head { return new(message.Head) }

// A decodedBody decodes a body. Close does not touch the decompressor, which a Read
// may be using, so only one that has reached the end goes back to its pool.
type decodedBody struct {
	transport.Body
	coding string
	pool   *sync.Pool

	encoded      *bufio.Reader
	readErr      error // from Body
	decompressor decompressor
	err          error
}

// encodedSide reads the Body of a decodedBody, and notes how that ended.
type encodedSide decodedBody

func (s *encodedSide) Read(p []byte) (n int, err error) {
	n, s.readErr = s.Body.Read(p)
	return n, s.readErr
}

func (d *decodedBody) Read(p []byte) (n int, err error) {
	if d.err != nil || len(p) == 0 {
		return 0, d.err
	}
	if d.encoded == nil {
		// Servers send empty bodies with a coding, though no coding allows that.
		d.encoded = bufio.NewReader((*encodedSide)(d))
		if _, d.err = d.encoded.Peek(1); d.err != nil {
			return 0, d.err
		}
		d.decompressor = d.pool.Get().(decompressor)
		err = d.decompressor.Reset(d.encoded)
	}
	if err == nil {
		if n, err = d.decompressor.Read(p); err == nil {
			return n, nil
		}
	}
	if err == io.EOF {
		err = d.finish()
	}
	switch {
	case d.readErr != nil && d.readErr != io.EOF:
		d.err = d.readErr
	case err == nil:
		d.err = io.EOF
	default:
		d.err = fmt.Errorf("decoding %s: %w", d.coding, err)
		_ = d.Close() // nothing more can be made of it
	}
	return n, d.err
}

// finish checks that the body ends with its coding, which also frees its connection.
func (d *decodedBody) finish() error {
	if _, err := d.encoded.Peek(1); err != io.EOF {
		return cmp.Or(err, errTrailingData)
	}
	d.encoded.Reset(nil) // the pool must not keep the body alive
	d.pool.Put(d.decompressor)
	d.decompressor = nil
	return nil
}

var errTrailingData = errors.New("data after the end")
