package client

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// A standardRequest is a request as net/http has it, and the response that it will get, in
// one allocation.
type standardRequest struct {
	http.Request
	url      url.URL
	response Response
}

func (r *Request) standard(ctx context.Context, d *destination) *standardRequest {
	s := new(standardRequest)
	d.fill(&s.url)
	req := http.Request{
		Method: r.Method, URL: &s.url, Host: cmp.Or(r.Host, d.authority),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: r.Header, ContentLength: r.ContentLength, GetBody: r.GetBody, Trailer: r.Trailer,
	}
	if body, ok := r.Body.(io.ReadCloser); ok {
		req.Body = body
	} else if r.Body != nil {
		req.Body = io.NopCloser(r.Body)
	}
	s.Request = *req.WithContext(ctx)
	return s
}

// sentKey is the context key of a flag that any attempt sets if it may have reached
// a server. Middleware can make several, and returns the error of only one.
type sentKey struct{}

// A sentNoter lies beneath the middleware, and sets the flag.
type sentNoter struct{ next http.RoundTripper }

func (n sentNoter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := n.next.RoundTrip(req)
	if sent, ok := req.Context().Value(sentKey{}).(*atomic.Bool); ok && (err == nil || layer.Describe(req, err).Sent) {
		sent.Store(true)
	}
	return resp, err
}

// A sentWatcher wraps the middleware, and corrects an error that says "not sent".
type sentWatcher struct{ next http.RoundTripper }

func (w sentWatcher) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := new(atomic.Bool)
	resp, err := w.next.RoundTrip(req.WithContext(context.WithValue(req.Context(), sentKey{}, sent)))
	if err != nil && sent.Load() {
		if failure := layer.Describe(req, err); !failure.Sent {
			failure.Sent = true
			return nil, failure
		}
	}
	return resp, err
}

func (c *Client) sendThroughLayers(ctx context.Context, r *Request, deadline time.Time) (*Response, *Error) {
	d, err := parseURL(r.URL)
	if ctx == nil {
		err = errNoContext
	} else if c.transport.Closed() {
		err = ErrClosed
	}
	if err != nil {
		r.closeBody()
		return nil, newError(r.Method, r.URL, PhaseRequest, false, err)
	}
	if resp := c.fromCache(ctx, r, &d); resp != nil {
		return resp, nil
	}
	cancel := context.CancelFunc(func() {})
	if !deadline.IsZero() {
		ctx, cancel = context.WithDeadline(ctx, deadline)
	}
	s := r.standard(ctx, &d)
	req := &s.Request
	req.Header = c.withCredentials(r, &d) // a copy, so that a layer which writes to it does no harm
	resp, err := c.stack.top.RoundTrip(req)
	if err != nil || resp == nil {
		cancel()
		return nil, layer.Describe(req, cmp.Or(err, layer.ErrNoResponse))
	}
	if deadline.IsZero() {
		cancel()
	} else {
		layer.OnClose(resp, cancel)
	}
	native := &s.response
	native.standard, native.body, native.length = resp, resp.Body, resp.ContentLength
	native.status, native.major, native.minor = uint16(resp.StatusCode), uint8(resp.ProtoMajor), uint8(resp.ProtoMinor)
	return native, nil
}

// fromCache returns nil unless the request is a bare GET that the cache has a fresh answer to.
func (c *Client) fromCache(ctx context.Context, r *Request, d *destination) *Response {
	if c.stack.shortcut == nil || r.Method != http.MethodGet || len(r.Header) > 0 || r.Body != nil || r.Host != "" || d.user != nil || c.cfg.Jar != nil {
		return nil
	}
	var u url.URL
	d.fill(&u)
	hit := c.stack.shortcut(ctx, layer.ResourceOf(&u, d.authority))
	if hit == nil {
		return nil
	}
	return &Response{
		head: hit.Head, content: hit.Content, shared: true, length: int64(len(hit.Content)),
		status: uint16(hit.Status), major: uint8(hit.Major), minor: uint8(hit.Minor),
	}
}
