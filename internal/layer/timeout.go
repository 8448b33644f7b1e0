package layer

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// Within sends req, and fails with cause unless the head of the response comes within
// limit. The response's body has no limit.
func Within(limit time.Duration, cause error, req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	a := arm(limit, cause, req)
	return a.await(req.WithContext(a.ctx), send)
}

// WithinIdle is like Within, but does not count the wait for the request's body, and
// starts anew with each piece of it.
func WithinIdle(limit time.Duration, cause error, req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	a := arm(limit, cause, req)
	req = req.WithContext(a.ctx)
	if HasBody(req) && req.GetBody == nil {
		req.Body = pausingBody{req.Body, a}
	}
	return a.await(req, send)
}

// An alarm cancels an attempt.
type alarm struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration
	cause  error
	timer  *time.Timer

	mu         sync.Mutex
	over, rang bool
}

func arm(limit time.Duration, cause error, req *http.Request) *alarm {
	a := &alarm{limit: limit, cause: cause}
	a.ctx, a.cancel = context.WithCancelCause(req.Context())
	a.timer = time.AfterFunc(limit, a.ring)
	return a
}

func (a *alarm) ring() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rang = a.rang || !a.over; a.rang {
		a.cancel(a.cause)
	}
}

func (a *alarm) await(req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	resp, err := send(req)
	a.mu.Lock()
	a.over = true
	a.timer.Stop()
	rang := a.rang
	a.mu.Unlock()
	if err == nil && !rang {
		OnClose(resp, func() { a.cancel(nil) })
		return resp, nil
	}
	a.cancel(nil)
	if !rang {
		return nil, err
	}
	if err == nil {
		_ = resp.Body.Close() // it came too late to be read
		err = a.cause
	}
	failure := Describe(req, err)
	failure.Err = a.cause // and not a cancellation, which is only how it was done
	return nil, failure
}

type pausingBody struct {
	io.ReadCloser
	alarm *alarm
}

func (b pausingBody) Read(p []byte) (int, error) {
	a := b.alarm
	a.timer.Stop()
	n, err := b.ReadCloser.Read(p)
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.over {
		a.timer.Reset(a.limit)
	}
	return n, err
}
