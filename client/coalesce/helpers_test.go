package coalesce_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/coalesce"
)

const site = "https://origin.test/a"

// An origin takes a second to answer.
type origin struct {
	header   http.Header
	body     func(call int64) io.Reader // nil: "body"
	err      error
	onSend   func(req *http.Request, call int64, resp *http.Response)
	calls    atomic.Int64
	underWay atomic.Int64 // calls that have neither failed nor had their bodies closed
}

func (o *origin) RoundTrip(req *http.Request) (*http.Response, error) {
	call, ctx := o.calls.Add(1), req.Context()
	o.underWay.Add(1)
	done := sync.OnceFunc(func() { o.underWay.Add(-1) })
	err := o.err
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		done()
		return nil, err
	}
	var content io.Reader = strings.NewReader("body")
	if o.body != nil {
		content = o.body(call)
	}
	resp := &http.Response{StatusCode: http.StatusOK, Header: o.header.Clone(), Body: body{content, done}, ContentLength: -1, Request: req}
	if o.onSend != nil {
		o.onSend(req, call, resp)
	}
	return resp, nil
}

type body struct {
	io.Reader
	done func()
}

func (b body) Close() error { b.done(); return nil }

// expect checks how many calls were made, and that all have ended.
func (o *origin) expect(t *testing.T, calls int64) {
	t.Helper()
	if synctest.Wait(); o.calls.Load() != calls || o.underWay.Load() != 0 {
		t.Errorf("%d calls, of which %d have not ended; want %d", o.calls.Load(), o.underWay.Load(), calls)
	}
}

func newLayer(t *testing.T, next http.RoundTripper, cfg coalesce.Config) *coalesce.Transport {
	t.Helper()
	c, err := coalesce.New(next, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// header makes one from names and values, keeping their spelling.
func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h[pairs[i]] = append(h[pairs[i]], pairs[i+1])
	}
	return h
}

func request(ctx context.Context, method, url string, pairs ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		panic(err)
	}
	req.Header = header(pairs...)
	return req
}

// A caller is a request under way. It is for a synctest bubble.
type caller func() (*http.Response, error)

// start returns when the request is waiting.
func start(rt http.RoundTripper, req *http.Request) caller {
	var resp *http.Response
	var err error
	done := make(chan struct{})
	go func() { defer close(done); resp, err = rt.RoundTrip(req) }()
	synctest.Wait()
	return func() (*http.Response, error) { <-done; return resp, err }
}

// finish reads the rest of the body and closes it.
func (c caller) finish() (string, error) {
	resp, err := c()
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	return string(content), err
}

func (c caller) expect(t *testing.T, want string) {
	t.Helper()
	if got, err := c.finish(); got != want || err != nil {
		t.Errorf("got %d bytes (%.20q) and %v, want %d (%.20q)", len(got), got, err, len(want), want)
	}
}

func (c caller) response(t *testing.T) *http.Response {
	t.Helper()
	resp, err := c()
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

func inBubble(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}
