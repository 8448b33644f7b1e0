package layer

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"
)

// A Next is what a layer wraps. A client passes one to a layer's constructor in place
// of a bare RoundTripper, to tie the layer's waits and goroutines to its own life.
type Next struct {
	Transport http.RoundTripper

	// Life ends, with the cause to report, when the client is closed.
	Life context.Context

	// Go runs f on a goroutine that the client's Close waits for, unless it is too late.
	Go func(f func()) bool

	// Shortcut, if not nil, is for a cache to set if it has one.
	Shortcut *Shortcut
}

// NewNext returns rt as a Next. nil means http.DefaultTransport.
func NewNext(rt http.RoundTripper) Next {
	switch rt := rt.(type) {
	case Next:
		return rt
	case nil:
		return NewNext(http.DefaultTransport)
	}
	return Next{Transport: rt, Life: context.Background(), Go: func(f func()) bool { go f(); return true }}
}

// RoundTrip returns either an error, or a response with a header and a body.
func (n Next) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := n.Transport.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, ErrNoResponse
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	return resp, nil
}

// Guarded is RoundTrip for a goroutine of the layer's own, where a panic would be out
// of the caller's reach and end the program.
func (n Next) Guarded(req *http.Request) (resp *http.Response, err error) {
	defer func() {
		if p := recover(); p != nil {
			resp, err = nil, fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return n.RoundTrip(req)
}

// CloseIdleConnections passes the call on, as an http.Client expects of its Transport.
func (n Next) CloseIdleConnections() {
	if idler, ok := n.Transport.(interface{ CloseIdleConnections() }); ok {
		idler.CloseIdleConnections()
	}
}

// Sleep waits for d, and returns the reason if ctx or the client ends first.
func (n Next) Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return Interruption(ctx)
	case <-n.Life.Done():
		return context.Cause(n.Life)
	}
}
