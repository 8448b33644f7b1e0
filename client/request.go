package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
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

// describe puts a request in call, where both doors meet.
func describe(call *transport.Call, r *Request, d *destination) error {
	if !message.IsToken(r.Method) {
		return fmt.Errorf("invalid method %q", r.Method)
	}
	out := &call.Request
	call.Route = d.route()
	out.Method, out.Secure, out.Authority, out.Target = r.Method, d.secure, d.authority, d.target
	if r.Host != "" && r.Host != d.authority {
		host, port, user, err := splitAuthority(r.Host)
		if err != nil || user != nil || authorityEnd(r.Host) < len(r.Host) {
			return fmt.Errorf("invalid Host %q", r.Host)
		}
		out.Authority = joinAuthority(host, port)
	}
	if r.Method == http.MethodConnect && d.target == "/" {
		out.Target = out.Authority
	}
	if err := describeHeader(call, r.Header); err != nil {
		return err
	}
	if r.Body == nil {
		if r.Method == http.MethodConnect {
			call.Route.OnlyHTTP1 = true // the only way to write to the tunnel is then the response
		}
		if r.ContentLength > 0 {
			return errors.New("ContentLength is set, but Body is nil")
		}
		return nil
	}
	if out.Length = r.ContentLength; len(r.Trailer) > 0 {
		names := slices.Sorted(maps.Keys(r.Trailer))
		for _, name := range names {
			if !message.IsToken(name) || message.IsFramingField(name) {
				return fmt.Errorf("invalid trailer %q", name)
			}
		}
		out.Header.Add("Trailer", strings.Join(names, ", "))
		out.Length, call.Trailer = -1, r.Trailer // HTTP/1 has trailers only after chunks
	}
	call.SetBody(r.Body, r.ContentLength, r.GetBody)
	return nil
}

func describeHeader(call *transport.Call, h http.Header) error {
	lines := &call.Request.Header
	hasAgent := false
	for name, values := range h {
		if !message.IsToken(name) {
			return fmt.Errorf("invalid header name %q", name)
		}
		role := roleOf(name)
		hasAgent = hasAgent || role == agentField
		for _, value := range values {
			if !message.IsValue(value) {
				return fmt.Errorf("the value of header %q has a line break or another control character", name)
			}
			if role == plainField || role.note(call, value) {
				lines.Lines = append(lines.Lines, message.Line{Name: name, Value: message.TrimSpace(value)})
			}
		}
	}
	if !hasAgent {
		lines.Lines = append(lines.Lines, message.Line{Name: "User-Agent", Value: userAgent})
	}
	return nil
}

// A fieldRole is what a request's field means to the client itself.
type fieldRole uint8

const (
	plainField fieldRole = iota
	ignoredField
	agentField
	connectionField
	expectField
	keyField
)

func roleOf(name string) fieldRole {
	switch name[0] | 0x20 {
	case 'c', 'h', 't':
		if message.EqualFold(name, "Host") || message.IsFramingField(name) {
			return ignoredField
		} else if message.EqualFold(name, "Connection") {
			return connectionField
		}
	case 'e':
		if message.EqualFold(name, "Expect") {
			return expectField
		}
	case 'i', 'x':
		if message.EqualFold(name, "Idempotency-Key") || message.EqualFold(name, "X-Idempotency-Key") {
			return keyField
		}
	case 'u':
		if message.EqualFold(name, "User-Agent") {
			return agentField
		}
	}
	return plainField
}

// note records what a value asks of the transport, and reports whether to send it.
func (role fieldRole) note(call *transport.Call, value string) bool {
	switch role {
	case ignoredField:
		return false
	case agentField:
		return value != "" // as in net/http, this is how to send none
	case connectionField:
		call.Close = call.Close || message.HasToken(value, "close")
		call.Route.OnlyHTTP1 = call.Route.OnlyHTTP1 || message.HasToken(value, "upgrade")
	case expectField:
		call.AwaitContinue = call.AwaitContinue || message.HasToken(value, "100-continue")
	case keyField:
		call.HasKey = true
	case plainField:
	}
	return true
}
