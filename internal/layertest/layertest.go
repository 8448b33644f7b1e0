// Package layertest has in-memory origins for testing the client's layers.
package layertest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// URL has secrets wherever one can stand, and SafeURL is what may be shown of it.
const (
	URL     = "https://user:secret@origin.test/path?key=secret#secret"
	SafeURL = "https://origin.test/path"
)

// Failures after and before a request has left.
var (
	ErrReset = errors.New("connection reset")
	ErrDial  = &net.OpError{Op: "dial", Err: errors.New("connection refused")}
)

// A Step answers a request. It is an http.RoundTripper.
type Step func(*http.Request) (*http.Response, error)

// RoundTrip calls s, and closes the request's body.
func (s Step) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	return s(req)
}

// Status reads the request, and answers with pairs of header fields and a *Body that
// holds the status and the request's content.
func Status(status int, fields ...string) Step {
	return func(req *http.Request) (*http.Response, error) {
		var content []byte
		if req.Body != nil {
			var err error
			if content, err = io.ReadAll(req.Body); err != nil {
				return nil, err
			}
		}
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Request: req, Body: NewBody(strconv.Itoa(status) + string(content))}
		for pair := range slices.Chunk(fields, 2) {
			resp.Header.Add(pair[0], pair[1])
		}
		return resp, nil
	}
}

// Fail returns err, and reads nothing.
func Fail(err error) Step { return func(*http.Request) (*http.Response, error) { return nil, err } }

// After takes a step after a delay, unless the request is given up first.
func After(d time.Duration, then Step) Step {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return then(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

// Stall answers nothing for a day.
func Stall() Step { return After(24*time.Hour, Fail(ErrReset)) }

// An Origin takes its steps in turn, and the last one for ever.
type Origin struct {
	mu     sync.Mutex
	steps  []Step
	times  []time.Time
	bodies []*Body
}

// Script returns an Origin.
func Script(steps ...Step) *Origin { return &Origin{steps: steps} }

// Become replaces the steps, and forgets the requests so far.
func (o *Origin) Become(steps ...Step) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.steps, o.times = steps, nil
}

// RoundTrip takes the next step.
func (o *Origin) RoundTrip(req *http.Request) (*http.Response, error) {
	o.mu.Lock()
	step := o.steps[min(len(o.times), len(o.steps)-1)]
	o.times = append(o.times, time.Now())
	o.mu.Unlock()
	resp, err := step.RoundTrip(req)
	if err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		if body, ok := resp.Body.(*Body); ok {
			o.bodies = append(o.bodies, body)
		}
	}
	return resp, err
}

// Times returns when each request came.
func (o *Origin) Times() []time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.times)
}

// Want checks how many requests have come, and that each response has been closed once.
func (o *Origin) Want(t testing.TB, requests int) {
	t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.times) != requests {
		t.Errorf("the origin got %d requests, want %d", len(o.times), requests)
	}
	for _, body := range o.bodies {
		body.WantClosed(t)
	}
}

// A Body counts its closes.
type Body struct {
	io.Reader
	closes atomic.Int32
}

// NewBody returns a Body that holds s.
func NewBody(s string) *Body { return &Body{Reader: strings.NewReader(s)} }

// Close counts.
func (b *Body) Close() error {
	b.closes.Add(1)
	return nil
}

// WantClosed checks that b has been closed exactly once.
func (b *Body) WantClosed(t testing.TB) {
	t.Helper()
	if n := b.closes.Load(); n != 1 {
		t.Errorf("a body was closed %d times", n)
	}
}

// Request is http.NewRequestWithContext for arguments that are known to be good.
func Request(ctx context.Context, method, url string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	return req
}

// Do returns the whole body of the response to req.
func Do(rt http.RoundTripper, req *http.Request) (string, error) {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// Get is Do for a GET of URL.
func Get(ctx context.Context, rt http.RoundTripper) (string, error) {
	return Do(rt, Request(ctx, http.MethodGet, URL, nil))
}

// WantGet checks the body that Get returns.
func WantGet(t testing.TB, rt http.RoundTripper, want string) {
	t.Helper()
	if got, err := Get(t.Context(), rt); got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// WantError checks the failure of a request for URL.
func WantError(t testing.TB, err, cause error, attempts int, sent bool) {
	t.Helper()
	e, ok := errors.AsType[*layer.Error](err)
	if !ok || !errors.Is(err, cause) {
		t.Errorf("got %v, want a *client.Error caused by %v", err, cause)
	} else if e.Method == "" || e.URL != SafeURL || e.Attempts != attempts || e.Sent != sent || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %+v (Sent %t), want %d attempts, Sent %t and no secret", e, e.Sent, attempts, sent)
	}
}

// Within returns a context that ends after d, or with the test.
func Within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// CancelledAfter returns a context with no deadline that is cancelled after d.
func CancelledAfter(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

// Together calls f on n goroutines, and waits for them.
func Together(n int, f func()) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(f)
	}
	wg.Wait()
}
