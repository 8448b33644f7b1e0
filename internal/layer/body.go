package layer

import (
	"io"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/message"
)

// OnClose has release called when the body of resp is closed. If there is no body,
// or it is a connection that has left HTTP and its context behind, that is now.
func OnClose(resp *http.Response, release func()) {
	_, writable := resp.Body.(io.Writer)
	tunnel := resp.StatusCode == http.StatusSwitchingProtocols || resp.Request != nil && resp.Request.Method == http.MethodConnect
	if resp.Body == nil || resp.Body == http.NoBody || writable && tunnel {
		release()
		return
	}
	resp.Body = &releasingBody{resp.Body, release}
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// drainTime bounds the wait for a body that nobody wants.
const drainTime = 50 * time.Millisecond

// Drain reads r to its end if that is near, in bytes and in time. A read may still be
// under way when it returns, for the caller to end by closing the body.
func Drain(r io.Reader) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.CopyN(io.Discard, r, message.MaxDiscard) // the reader keeps any error that matters
	}()
	timer := time.NewTimer(drainTime)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
}

// Discard closes a response so that its connection is likely to be used again.
func Discard(resp *http.Response) {
	if resp.Body != http.NoBody && resp.ContentLength <= message.MaxDiscard {
		Drain(resp.Body)
	}
	_ = resp.Body.Close() // it is not wanted
}

// WithBody returns a shallow copy of req with another body.
func WithBody(req *http.Request, body io.ReadCloser) *http.Request {
	r := *req
	r.Body = body
	return &r
}
