package http3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go/http3"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// An attempt is a request on a link, and then its response's body.
type attempt struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	link   *link
	loan   *layer.Loan // the request's body, if it has one
	sent   atomic.Bool
	body   io.ReadCloser
	ending sync.Once
}

// tryHTTP3 returns a response, or a request to make over TCP, or neither and an error.
func (t *Transport) tryHTTP3(o *origin, req *http.Request) (resp *http.Response, again *http.Request, err error) {
	if req.Method == http.MethodConnect || message.HasToken(layer.Field(req.Header, "Connection"), "upgrade") {
		return nil, req, nil
	}
	a := &attempt{link: t.linkTo(req.Context(), o, req.URL.Hostname())}
	if a.link == nil {
		return nil, req, nil
	}
	if layer.HasBody(req) {
		a.loan = layer.Lend(req.Body)
		defer a.loan.Give()
	}
	if resp, err = a.roundTrip(req); err == nil {
		if resp.StatusCode == http.StatusMisdirectedRequest { // RFC 7838, 6
			o.avoid()
			if again = a.repeat(req); again != nil {
				_ = a.Close() // it never fails
				return nil, again, nil
			}
		}
		return resp, nil, nil
	}
	defer a.end()
	failure := layer.Describe(req, err)
	failure.Sent = a.sent.Load() && !errors.Is(err, &http3.Error{Remote: true, ErrorCode: http3.ErrCodeRequestRejected})
	// A connection fails its streams before its context ends.
	lost := a.link.conn.Context().Err() != nil || a.ctx.Err() == nil && errors.Is(err, net.ErrClosed)
	switch {
	case req.Context().Err() != nil:
		return nil, nil, failure
	case t.life.Err() != nil:
		failure.Err = client.ErrClosed
		return nil, nil, failure
	case lost || !failure.Sent && a.ctx.Err() == nil: // the server is going, and the request is not at fault
		o.retire(a.link)
	}
	if !failure.Sent || lost && layer.IsSafe(layer.Method(req)) {
		again = a.repeat(req)
	}
	return nil, again, failure
}

func (a *attempt) roundTrip(req *http.Request) (*http.Response, error) {
	a.ctx, a.cancel = context.WithCancelCause(req.Context())
	out := req.WithContext(httptrace.WithClientTrace(a.ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { a.sent.Store(true) }, WroteRequest: a.wrote,
	}))
	if out.Method, out.Body = layer.Method(req), nil; a.loan != nil {
		out.Body = &upload{ReadCloser: a.loan, fail: a.cancel, declared: req.ContentLength}
	}
	resp, err := a.link.client.RoundTrip(out)
	if err == nil && a.ctx.Err() != nil {
		err = cmp.Or(resp.Body.Close(), a.ctx.Err())
	}
	if err != nil {
		return nil, a.explain(err)
	}
	a.body, resp.Body, resp.Request = resp.Body, a, req
	return resp, nil
}

// wrote ends an attempt whose head could not be encoded, since quic-go would wait for its
// response all the same. A server that stops the request may still answer it.
func (a *attempt) wrote(info httptrace.WroteRequestInfo) {
	if _, stopped := errors.AsType[*http3.Error](info.Err); info.Err != nil && !stopped && !a.sent.Load() && a.link.conn.Context().Err() == nil {
		a.cancel(info.Err)
	}
}

// explain returns why the attempt was cancelled, if it was, in place of what that led to.
func (a *attempt) explain(err error) error {
	if a.ctx.Err() != nil {
		return context.Cause(a.ctx)
	}
	return err
}

// repeat returns req ready to be sent again, or nil if its body is spent.
func (a *attempt) repeat(req *http.Request) *http.Request {
	if a.loan == nil || a.loan.TakeBack() {
		return req
	}
	if req.GetBody != nil {
		if body, err := req.GetBody(); err == nil {
			return layer.WithBody(req, body)
		}
	}
	return nil
}

func (a *attempt) Read(p []byte) (int, error) {
	n, err := a.body.Read(p)
	if err != nil && err != io.EOF {
		err = a.explain(err)
	}
	return n, err
}

func (a *attempt) Close() error {
	defer a.end()
	return a.body.Close()
}

func (a *attempt) end() {
	a.ending.Do(func() {
		a.cancel(http.ErrBodyReadAfterClose)
		if a.loan != nil {
			_ = a.loan.Close() // quic-go does not if it has sent no head, or is blocked in a read
		}
		a.link.release()
	})
}

// An upload is a request's body that ends its attempt if it fails, or has another length than
// was declared. quic-go would return the server's answer to the part that it got.
type upload struct {
	io.ReadCloser
	fail           context.CancelCauseFunc
	declared, read int64
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if u.read += int64(n); u.declared > 0 && (u.read > u.declared || err == io.EOF && u.read < u.declared) {
		n, err = 0, fmt.Errorf("http3: the request's body does not have its ContentLength of %d", u.declared)
	}
	if err != nil && err != io.EOF {
		u.fail(err)
	}
	return n, err
}
