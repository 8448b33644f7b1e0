package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// standard returns r as net/http has it.
func (r *Request) standard(ctx context.Context, d *destination) *http.Request {
	req := &http.Request{
		Method: r.Method, URL: d.url(), Host: cmp.Or(r.Host, d.authority),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: r.Header, ContentLength: r.ContentLength, GetBody: r.GetBody, Trailer: r.Trailer,
	}
	if body, ok := r.Body.(io.ReadCloser); ok {
		req.Body = body
	} else if r.Body != nil {
		req.Body = io.NopCloser(r.Body)
	}
	return req.WithContext(ctx)
}

// sentKey is the context key of a flag that any attempt sets if it may have reached
// a server. Middleware can make several, and returns the error of only one.
type sentKey struct{}

func noteSent(ctx context.Context) {
	if sent, ok := ctx.Value(sentKey{}).(*atomic.Bool); ok {
		sent.Store(true)
	}
}

var errNoResponse = errors.New("the RoundTripper returned neither a response nor an error")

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
	cancel := context.CancelFunc(func() {})
	if !deadline.IsZero() {
		ctx, cancel = context.WithDeadline(ctx, deadline)
	}
	sent := new(atomic.Bool)
	req := r.standard(context.WithValue(ctx, sentKey{}, sent), &d)
	req.Header = c.withCredentials(r, &d) // a copy, so that a layer which writes to it does no harm
	resp, err := c.layers.RoundTrip(req)
	if err != nil || resp == nil {
		cancel()
		failure := layerError(r, cmp.Or(err, errNoResponse))
		failure.Sent = failure.Sent || sent.Load()
		return nil, failure
	}

	native := &Response{
		standard: resp, length: resp.ContentLength,
		status: uint16(resp.StatusCode), major: uint8(resp.ProtoMajor), minor: uint8(resp.ProtoMinor),
	}
	if _, writable := resp.Body.(io.Writer); resp.Body == nil || deadline.IsZero() || writable && (resp.StatusCode == http.StatusSwitchingProtocols || r.Method == http.MethodConnect) {
		native.body = resp.Body
		cancel()
	} else {
		native.body = cancellingBody{resp.Body, cancel}
	}
	return native, nil
}

// layerError keeps what the built-in transport has said, if that is the cause.
func layerError(r *Request, err error) *Error {
	inner, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
		return newError(r.Method, r.URL, PhaseTransport, true, err)
	case err == error(inner): //nolint:errorlint // nothing has been added to it
		return new(*inner)
	}
	return newError(r.Method, r.URL, inner.Phase, inner.Sent, err)
}

// A cancellingBody ends its request's context when it is closed.
type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancellingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
