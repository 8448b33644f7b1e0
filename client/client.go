// Package client is an HTTP/1.1 and HTTP/2 client.
//
// A [Client] has two doors to one request path. [Client.Get] and [Client.Do] are the
// fast one. [Client.RoundTrip] makes it the Transport of an [net/http.Client], for
// any library that takes one of those.
//
// Caching, coalescing, retries, circuit breaking and rate limits are each switched on
// by a field of [Config], and described in the packages below this one.
package client

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/transport"
)

// A Client makes requests and keeps connections for them. Make one with [New] and
// share it: it is safe for concurrent use.
type Client struct {
	cfg       Config
	transport *transport.Transport

	// Get and Do go through net/http's types only if there is more to the stack than
	// the built-in transport, or if they are being logged.
	stack   stack
	layered bool
}

// A Request is a request for [Client.Do], which does not change it. Its Header must
// not change until Do has returned.
type Request struct {
	Method string // empty means GET

	// URL is an absolute http or https URL. Its path and query are sent as they
	// stand, but for escaping bytes that cannot be. A user and password become
	// Basic credentials, unless Header has an Authorization.
	URL string

	Host string // sent in place of the URL's host, if not empty

	// Host, Content-Length, Transfer-Encoding and Trailer are ignored in Header.
	Header http.Header

	// Body is closed, if it is an io.Closer, once it has been sent or is no longer
	// wanted. That may be after Do has returned.
	Body io.Reader

	// ContentLength is the length of Body, where 0 means unknown. GetBody makes Body
	// anew, for a redirect or another attempt. Both are inferred for a
	// *bytes.Buffer, *bytes.Reader or *strings.Reader.
	ContentLength int64
	GetBody       func() (io.ReadCloser, error)

	// Trailer's keys are announced with the head, and its values are sent when Body
	// has ended.
	Trailer http.Header
}

// Get is Do for a GET.
func (c *Client) Get(ctx context.Context, url string) (*Response, error) {
	return c.Do(ctx, &Request{URL: url})
}

// Post is Do for a POST.
func (c *Client) Post(ctx context.Context, url, contentType string, body io.Reader) (*Response, error) {
	req := Request{Method: http.MethodPost, URL: url, Body: body}
	if contentType != "" {
		req.Header = http.Header{"Content-Type": {contentType}}
	}
	return c.Do(ctx, &req)
}

// Do sends a request, follows redirects, and returns when the head of the response
// has arrived. The caller must close the response. ctx governs the reading of its
// body too.
//
// A status of 4xx or 5xx is not an error. An error is an [*Error].
func (c *Client) Do(ctx context.Context, req *Request) (*Response, error) {
	if req == nil {
		return nil, newError("", "", PhaseRequest, false, errNoRequest)
	}
	r := *req
	r.infer()
	var deadline time.Time
	if c.cfg.Timeout > 0 {
		deadline = time.Now().Add(c.cfg.Timeout)
	}
	resp, err := c.send(ctx, &r, deadline)
	for hops := 0; err == nil && c.follows(&r, resp); hops++ {
		_ = resp.Close() // its body is of no interest
		if err = c.redirect(&r, resp, hops); err == nil {
			resp, err = c.send(ctx, &r, deadline)
		}
		if err != nil {
			err.Sent = true // the first request has been answered
		}
	}
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// Warmup opens connections to the origin of url until there are n, so that the first
// requests need not wait for them. It stays within the configured limits, and for
// HTTP/2 one is enough. With a Config.Transport it does nothing.
func (c *Client) Warmup(ctx context.Context, url string, n int) error {
	call := transport.NewCall()
	defer call.Release()
	r := Request{Method: http.MethodGet, URL: url}
	if err := c.prepare(ctx, call, &r); err != nil {
		return err
	}
	if c.cfg.Transport != nil || n <= 0 {
		return nil
	}
	if err := c.transport.Warmup(ctx, call, n); err != nil {
		return fromTransport(r.Method, r.URL, err)
	}
	return nil
}

// CloseIdleConnections closes the connections that carry no request.
func (c *Client) CloseIdleConnections() {
	c.transport.CloseIdle()
	if idler, ok := c.cfg.Transport.(interface{ CloseIdleConnections() }); ok {
		idler.CloseIdleConnections()
	}
}

// Close closes every connection, and returns when the client's goroutines have
// ended. Requests under way, and later ones, fail with [ErrClosed]. Of a
// Config.Transport, which others may share, only idle connections are closed.
func (c *Client) Close() error {
	c.CloseIdleConnections()
	c.transport.Close()
	return nil
}
