package exchange

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// A Body is a request's content as given to a handler. It may be read on any
// goroutine, and fails once the handler has returned.
type Body struct {
	closed atomic.Bool

	// mu is held through a read. Either lock allows using the stream.
	mu, control sync.Mutex
	stream      Stream        // nil once the handler has returned
	request     *http.Request // gets the trailers; may be nil
}

// Body returns the request's content.
func (e *Exchange) Body() io.ReadCloser {
	if e.Request.ContentLength == 0 && !e.Request.Unended {
		return http.NoBody
	}
	if e.body == nil {
		e.body = &Body{stream: e.stream}
	}
	return e.body
}

// DiscardBody calls discard, which reads the stream's body, at a time when the
// handler is not reading it. The handler can read no more afterwards.
func (e *Exchange) DiscardBody(discard func()) {
	if b := e.body; b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.closed.Store(true)
	}
	discard()
}

func (b *Body) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.stream.ReadBody(p)
	if err == io.EOF && b.request != nil {
		b.stream.Trailer().AddTo(&b.request.Trailer)
		b.request = nil
	}
	return n, err
}

// Close refuses further reads. What is left is the server's to deal with.
func (b *Body) Close() error {
	b.control.Lock()
	defer b.control.Unlock()
	if !b.closed.Swap(true) {
		b.stream.CloseBody()
	}
	return nil
}

// finish waits out a read that another goroutine may have under way.
func (b *Body) finish() {
	b.control.Lock()
	defer b.control.Unlock()
	b.closed.Store(true)
	if !b.mu.TryLock() {
		b.stream.InterruptBody()
		b.mu.Lock()
	}
	b.stream, b.request = nil, nil
	b.mu.Unlock()
}
