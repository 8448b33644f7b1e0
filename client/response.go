package client

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/transport"
)

// A Response is a response's head, and a reader of its body. It is never reused: its
// head, and every string from it, stay valid after Close.
//
// One goroutine at a time may read the body. Close may be called on any goroutine,
// and ends a Read that is waiting.
type Response struct {
	// A response is either native, with a head, or came through layers as standard.
	head     message.Head
	standard *http.Response

	content []byte        // the unread body, if it all came with the head
	body    io.ReadCloser // otherwise

	method, url  string
	length       int64
	limit        int64
	status       uint16
	major, minor uint8
	shared       bool // content is the cache's
	closed       atomic.Bool
}

// These hold a small response and all its bytes in one allocation.
type (
	tinyResponse struct {
		Response
		fields [5]message.Field
		text   [184]byte
	}
	smallResponse struct {
		Response
		fields [18]message.Field
		text   [680]byte
	}
)

func allocateResponse(fields, size int) (*Response, []message.Field, []byte) {
	switch {
	case fields <= len(tinyResponse{}.fields) && size <= len(tinyResponse{}.text):
		r := new(tinyResponse)
		return &r.Response, r.fields[:0], r.text[:0]
	case fields <= len(smallResponse{}.fields) && size <= len(smallResponse{}.text):
		r := new(smallResponse)
		return &r.Response, r.fields[:0], r.text[:0]
	}
	return new(Response), make([]message.Field, 0, fields), make([]byte, 0, size)
}

// newResponse copies what call has. decodes says that the client itself asked for
// compression.
func newResponse(call *transport.Call, decodes bool) *Response {
	reply := &call.Reply
	r, fields, text := allocateResponse(len(reply.Fields), len(reply.Buf)+len(call.Content))
	text = append(append(text, reply.Buf...), call.Content...)
	size := len(reply.Buf)
	r.head = message.Frozen(text[:size], append(fields, reply.Fields...))
	r.status, r.major, r.minor, r.length = uint16(reply.Status), reply.Major, reply.Minor, reply.ContentLength
	if r.content = text[size:]; call.Body != nil {
		r.body = call.Body
	}
	if decodes && reply.Encoded {
		r.decode(call)
	}
	return r
}

// StatusCode returns the status.
func (r *Response) StatusCode() int { return int(r.status) }

// URL returns the URL that gave this response, which after a redirect is not the
// request's. It keeps any user and password.
func (r *Response) URL() string { return r.url }

// Proto returns the protocol's name, such as "HTTP/1.1" or "HTTP/2.0".
func (r *Response) Proto() string { return message.Proto(r.major, r.minor) }

// ContentLength returns the length of the body, or -1 if that is not known. For a
// response to HEAD it is that of the body which GET would give.
func (r *Response) ContentLength() int64 { return r.length }

// Header returns the first value of a header, or "". The name's case does not matter.
func (r *Response) Header(name string) string {
	if r.standard != nil {
		return r.standard.Header.Get(name)
	}
	return r.head.Get(name)
}

// Headers yields every header's canonical name and value. Values of one name come in
// the order in which they were received.
func (r *Response) Headers() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if r.standard != nil {
			h := r.standard.Header
			for _, name := range slices.Sorted(maps.Keys(h)) {
				for _, value := range h[name] {
					if !yield(name, value) {
						return
					}
				}
			}
		}
		for _, f := range r.head.Fields {
			name := r.head.Text(f.Name)
			if !message.IsCanonical(name) {
				name = http.CanonicalHeaderKey(name)
			}
			if !yield(name, r.head.Text(f.Value)) {
				return
			}
		}
	}
}

// Trailer returns the first value of a trailer, or "". Call it only once Read has
// returned io.EOF.
func (r *Response) Trailer(name string) string {
	if r.standard != nil {
		return r.standard.Trailer.Get(name)
	}
	if body, ok := r.body.(transport.Body); ok {
		return body.Trailer().Get(name)
	}
	return ""
}

// Read reads the body. One that is cut short gives an error, never io.EOF. Any error
// but io.EOF is an [*Error].
func (r *Response) Read(p []byte) (n int, err error) {
	if n, err = r.read(p); err != nil && err != io.EOF {
		err = r.bodyError(err)
	}
	return n, err
}

func (r *Response) read(p []byte) (int, error) {
	if r.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	if r.body != nil {
		return r.body.Read(p)
	}
	n := copy(p, r.content)
	if r.content = r.content[n:]; len(r.content) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (r *Response) bodyError(err error) *Error {
	return newError(r.method, r.url, PhaseBody, true, err)
}

var errNotUpgraded = errors.New("only a response that has switched protocols can be written to")

// Write writes to the connection of a 101 response, or of a successful CONNECT
// that had no body. Such a connection is subject to neither the context nor Config.Timeout.
func (r *Response) Write(p []byte) (int, error) {
	if w, ok := r.body.(io.Writer); ok {
		return w.Write(p)
	}
	return 0, r.bodyError(errNotUpgraded)
}

// Close ends the response. It may be called again. If a little of the body is left,
// that is read so that the connection can be used again, which may take 50 ms.
func (r *Response) Close() error {
	if r.closed.Swap(true) || r.body == nil {
		return nil
	}
	return r.body.Close()
}

// Bytes reads the rest of the body and closes the response. A body that is larger
// than Config.MaxResponseBytes, once decoded, fails with [ErrTooLarge].
func (r *Response) Bytes() ([]byte, error) {
	defer r.Close()
	if r.body == nil && !r.shared && !r.closed.Load() && int64(len(r.content)) <= r.limit {
		return slices.Clip(r.content), nil
	}
	var all bytes.Buffer
	all.Grow(int(min(max(r.length, 0), maxTrustedLength)) + bytes.MinRead)
	n, err := all.ReadFrom(io.LimitReader(r, min(r.limit, math.MaxInt64-1)+1))
	if err != nil {
		return nil, err
	}
	if n > r.limit {
		return nil, r.bodyError(ErrTooLarge)
	}
	return all.Bytes(), nil
}

// maxTrustedLength is the most that is allocated on the word of Content-Length.
const maxTrustedLength = 1 << 20
