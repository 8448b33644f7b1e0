package gateway

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// unwatchedTime is how long an attempt runs before it looks to see if its client has gone.
const unwatchedTime = 50 * time.Millisecond

// An attempt is the context of a request without a body, and the body of its response.
// It does what layer.Within does, but links itself to its parent only after
// unwatchedTime. Most attempts are over by then, and the link, with what the server must
// build to serve it, is a large part of their cost.
type attempt struct {
	context.Context // the parent
	io.ReadCloser

	request http.Request
	done    chan struct{}

	mu               sync.Mutex
	timer            *time.Timer
	left             time.Duration // of the time-out, when the timer first fires
	unlink           func() bool   // nil until then
	answered, closed bool
	err              error
	followers        []func()
	firstFollower    [1]func()
}

// sendWithin fails with errSilent unless the head of the response comes within limit.
func sendWithin(limit time.Duration, req *http.Request, next http.RoundTripper) (*http.Response, error) {
	a := &attempt{Context: req.Context(), done: make(chan struct{}), left: limit - unwatchedTime}
	a.request, a.followers = *req.WithContext(a), a.firstFollower[:0]
	a.mu.Lock()
	a.timer = time.AfterFunc(min(limit, unwatchedTime), a.wake)
	a.mu.Unlock()

	resp, err := next.RoundTrip(&a.request)
	a.mu.Lock()
	a.answered = true
	ended := a.err
	a.mu.Unlock()
	if err == nil && ended == nil && resp.Body != http.NoBody {
		a.ReadCloser, resp.Body = resp.Body, a
		return resp, nil
	}
	if a.release(); ended == nil {
		return resp, err
	}
	if err == nil {
		_ = resp.Body.Close() // it came too late to be read
		err = ended
	}
	failure := layer.Describe(req, err)
	if a.Context.Err() == nil {
		failure.Err = errSilent
	}
	return nil, failure
}

func (a *attempt) wake() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return
	}
	if a.unlink == nil {
		a.unlink = context.AfterFunc(a.Context, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.end(a.Context.Err())
		})
	}
	switch {
	case a.answered:
	case a.left > 0:
		a.timer.Reset(a.left)
		a.left = 0
	default:
		a.end(context.DeadlineExceeded)
	}
}

// end cancels the context. a.mu is held.
func (a *attempt) end(err error) {
	if a.err != nil {
		return
	}
	a.err = err
	close(a.done)
	for i, f := range a.followers {
		if a.followers[i] = nil; f != nil {
			go f()
		}
	}
}

func (a *attempt) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	if a.timer.Stop(); a.unlink != nil {
		a.unlink()
	}
}

func (a *attempt) Close() error {
	defer a.release()
	return a.ReadCloser.Close()
}

func (a *attempt) Done() <-chan struct{} { return a.done }

func (a *attempt) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

// AfterFunc is how package context follows a without a goroutine.
func (a *attempt) AfterFunc(f func()) (stop func() bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil {
		go f()
		return func() bool { return false }
	}
	i := len(a.followers)
	a.followers = append(a.followers, f)
	return func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		stopped := a.followers[i] != nil
		a.followers[i] = nil
		return stopped
	}
}
