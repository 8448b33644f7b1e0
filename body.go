package ramjet

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"sync/atomic"
)

// defaultBodyLimit bounds a body that is read into memory or temporary files.
const defaultBodyLimit = 10 << 20

// requestBody is what a Context knows about the body once that is used.
type requestBody struct {
	// reader is the body of a native Context. Otherwise the request has it.
	reader io.ReadCloser

	limit *bodyLimit // nil until one is set
	begun bool       // some may have been read

	// After BodyBytes, the body is replay, which reads data again.
	data   []byte
	replay *replayBody

	parsed    bool // as a form, with this result:
	form      url.Values
	multipart *multipart.Form
	formErr   error
	inherited bool // an outer Context removes the uploads
}

// inherit returns the state for a Context inside wrapped middleware.
func (b *requestBody) inherit() *requestBody {
	inner := *b
	inner.inherited = b.multipart != nil
	return &inner
}

func (c *Context) bodyState() *requestBody {
	if c.check(); c.body == nil {
		c.body = new(requestBody)
		if c.native() {
			c.body.reader = c.exchange.Body()
		}
	}
	return c.body
}

// bodyReader returns the place where the body is kept, which is never empty.
func (c *Context) bodyReader() *io.ReadCloser {
	if c.native() {
		return &c.bodyState().reader
	}
	if c.request.Body == nil {
		c.request.Body = http.NoBody
	}
	return &c.request.Body
}

// Body returns the request's body, which has no limit until SetBodyLimit gives it
// one. It can be read while the response is written, and on another goroutine.
func (c *Context) Body() io.Reader {
	c.bodyState().begun = true
	return *c.bodyReader()
}

// SetBodyLimit makes reading more than n bytes of the body, by any means, fail
// with an [*http.MaxBytesError]. A later call replaces the limit, so a route can
// raise that of its group. A negative n counts as 0.
func (c *Context) SetBodyLimit(n int64) {
	// Middleware may have put a decoder around an earlier limit, and then what
	// comes out of that needs one too.
	b, reader := c.bodyState(), c.bodyReader()
	if b.limit == nil || *reader != io.ReadCloser(b.limit) {
		b.limit = &bodyLimit{ReadCloser: *reader, earlier: b.limit}
		*reader = b.limit
	}
	for l := b.limit; l != nil; l = l.earlier {
		l.max.Store(max(n, 0))
	}
}

// wholeBodyLimit is the limit for methods that take in the whole body.
func (b *requestBody) wholeBodyLimit() int64 {
	if b.limit == nil {
		return defaultBodyLimit
	}
	return b.limit.max.Load()
}

// BodyBytes reads what is left of the body, up to the limit from SetBodyLimit or
// else 10 MiB, beyond which it returns an [*http.MaxBytesError]. It may be called
// again, and Body then starts over on the same bytes.
func (c *Context) BodyBytes() ([]byte, error) {
	b, reader := c.bodyState(), c.bodyReader()
	limit := b.wholeBodyLimit()
	if c.native() && !b.begun && c.lengthHint() > limit {
		return nil, &http.MaxBytesError{Limit: limit} // and a client that waits is not asked for it
	}
	data := b.data
	if b.replay == nil || *reader != io.ReadCloser(b.replay) {
		var err error
		b.begun = true
		if data, err = readAll(*reader, c.lengthHint(), limit); err != nil {
			*reader = failedBody{err} // what was read is gone, and the rest must not pass for all
			return nil, err
		}
	}
	c.replay(data)
	return data, nil
}

// replay makes data the body, from its start.
func (c *Context) replay(data []byte) {
	b := c.bodyState()
	b.data, b.replay = data, new(replayBody)
	b.replay.Reset(data)
	*c.bodyReader() = b.replay
}

func (c *Context) lengthHint() int64 {
	if c.native() {
		return c.exchange.Request.ContentLength
	}
	return c.request.ContentLength
}

// maxTrustedLength is the most that is allocated on the word of Content-Length.
const maxTrustedLength = 64 << 10

func readAll(r io.Reader, hint, limit int64) ([]byte, error) {
	if hint < 0 {
		hint = bytes.MinRead
	}
	data := make([]byte, 0, min(hint, limit, maxTrustedLength)+1)
	for {
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case int64(len(data)) > limit:
			return nil, &http.MaxBytesError{Limit: limit}
		case err == io.EOF:
			return data, nil
		case err != nil:
			return nil, err
		case len(data) == cap(data):
			// Growth is in proportion to what has really come.
			size := min(4*int64(len(data)), limit)
			if hint >= int64(len(data)) {
				size = min(size, hint)
			}
			data = append(make([]byte, 0, size+1), data...)
		}
	}
}

type replayBody struct{ bytes.Reader }

func (*replayBody) Close() error { return nil }

type failedBody struct{ err error }

func (b failedBody) Read([]byte) (int, error) { return 0, b.err }
func (failedBody) Close() error               { return nil }

// A bodyLimit is like http.MaxBytesReader, with a limit that can be changed.
type bodyLimit struct {
	io.ReadCloser
	earlier *bodyLimit // further in, on the same body
	max     atomic.Int64
	read    int64
	err     error
}

func (l *bodyLimit) Read(p []byte) (int, error) {
	if l.err != nil {
		return 0, l.err
	}
	limit := l.max.Load()
	room := max(limit-l.read, 0)
	if int64(len(p)) > room {
		p = p[:room+1] // one byte more tells "exactly" from "too much"
	}
	n, err := l.ReadCloser.Read(p)
	if int64(n) > room {
		l.err = &http.MaxBytesError{Limit: limit}
		n, err = int(room), l.err
	}
	l.read += int64(n)
	return n, err
}
