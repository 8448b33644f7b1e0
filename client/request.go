package client

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/transport"
)

const userAgent = "Ramjet"

// infer fills in what a Request may leave out. Afterwards an empty Body is nil, and
// an unknown ContentLength is -1.
func (r *Request) infer() {
	r.Method = cmp.Or(r.Method, http.MethodGet)
	var again func() io.Reader
	switch body := r.Body.(type) {
	case nil:
		return
	case *bytes.Buffer:
		content := body.Bytes()
		again = func() io.Reader { return bytes.NewReader(content) }
	case *bytes.Reader:
		start := *body
		again = func() io.Reader { return new(start) }
	case *strings.Reader:
		start := *body
		again = func() io.Reader { return new(start) }
	}
	if again != nil && r.GetBody == nil {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(again()), nil }
	}
	switch {
	case r.Body == http.NoBody:
		r.Body = nil
	case r.ContentLength != 0:
		r.ContentLength = max(r.ContentLength, -1)
	case again == nil:
		r.ContentLength = -1
	default:
		if r.ContentLength = int64(r.Body.(interface{ Len() int }).Len()); r.ContentLength == 0 && len(r.Trailer) == 0 {
			r.Body = nil
		}
	}
}

func (r *Request) closeBody() {
	if closer, ok := r.Body.(io.Closer); ok {
		_ = closer.Close() // it is not wanted
	}
}

// send makes one request, with no redirects.
func (c *Client) send(ctx context.Context, r *Request, deadline time.Time) (resp *Response, err *Error) {
	if c.layered || ctx != nil && layer.Debugging(ctx, c.cfg.Logger) {
		resp, err = c.sendThroughLayers(ctx, r, deadline)
	} else {
		resp, err = c.sendDirectly(ctx, r, deadline)
	}
	if err != nil {
		return nil, err
	}
	resp.method, resp.url, resp.limit = r.Method, r.URL, c.cfg.MaxResponseBytes
	if c.cfg.Jar != nil {
		c.keepCookies(resp)
	}
	return resp, nil
}

func (c *Client) sendDirectly(ctx context.Context, r *Request, deadline time.Time) (*Response, *Error) {
	call := transport.NewCall()
	defer call.Release()
	if err := c.prepare(ctx, call, r); err != nil {
		r.closeBody()
		return nil, err
	}
	decodes := c.askForCompression(call, r.Header)
	call.Deadline = deadline
	if err := c.transport.Do(ctx, call); err != nil {
		return nil, fromTransport(r.Method, r.URL, err)
	}
	return newResponse(call, decodes), nil
}

// prepare checks a request of Do's and puts it in call.
func (c *Client) prepare(ctx context.Context, call *transport.Call, r *Request) *Error {
	d, err := parseURL(r.URL)
	if ctx == nil {
		err = errNoContext
	}
	if err == nil {
		if d.user != nil || c.cfg.Jar != nil {
			own := *r
			own.Header = c.withCredentials(r, &d)
			r = &own
		}
		err = describe(call, r, &d)
	}
	if err != nil {
		return newError(r.Method, r.URL, PhaseRequest, false, err)
	}
	if c.cfg.Proxy != nil {
		if err := c.chooseProxy(call, &r.standard(ctx, &d).Request); err != nil {
			return newError(r.Method, r.URL, PhaseProxy, false, err)
		}
	}
	return nil
}

// withCredentials returns a copy of the request's header with what its URL and the
// jar have to add.
func (c *Client) withCredentials(r *Request, d *destination) http.Header {
	h := make(http.Header, len(r.Header)+1)
	for name, values := range r.Header {
		name = http.CanonicalHeaderKey(name)
		h[name] = slices.Concat(h[name], values)
	}
	if d.user != nil && h["Authorization"] == nil {
		h.Set("Authorization", transport.BasicAuth(d.user))
	}
	if c.cfg.Jar != nil {
		if lines := h["Cookie"]; len(lines) > 1 {
			h.Set("Cookie", strings.Join(lines, "; ")) // AddCookie keeps only the first
		}
		carrier := http.Request{Header: h}
		for _, cookie := range c.cfg.Jar.Cookies(d.url()) {
			carrier.AddCookie(cookie)
		}
	}
	return h
}

func (c *Client) keepCookies(resp *Response) {
	var lines []string
	for name, value := range resp.Headers() {
		if name == "Set-Cookie" {
			lines = append(lines, value)
		}
	}
	if d, err := parseURL(resp.url); lines != nil && err == nil {
		c.cfg.Jar.SetCookies(d.url(), (&http.Response{Header: http.Header{"Set-Cookie": lines}}).Cookies())
	}
}

func (c *Client) chooseProxy(call *transport.Call, req *http.Request) error {
	proxy, err := c.cfg.Proxy(req)
	if err == nil && proxy != nil {
		call.Route.Proxy = proxy.String()
	}
	return err
}
