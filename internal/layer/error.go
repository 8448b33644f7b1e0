// Package layer holds what the client and its layers have in common: the error type,
// and the rules about requests that more than one of them needs.
package layer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// A Phase is a part of a request's life. Package client names them all.
type Phase string

// The phases that layers deal with.
const (
	PhaseRequest   Phase = "request"
	PhaseWait      Phase = "wait"
	PhaseTransport Phase = "transport"
	PhaseBreaker   Phase = "breaker"
	PhaseRateLimit Phase = "rate limit"
)

// An Error is the failure of a request. Programs know it as client.Error.
type Error struct {
	Method string
	URL    string // without user, password, query and fragment, which may be secret
	Phase  Phase

	// Sent is false only if no server can have acted on the request, so that it is
	// safe to make it again whatever its method.
	Sent bool

	// Attempts is how many the retry layer made. Without that layer it is 1.
	Attempts int

	Err error
}

func (e *Error) Error() string {
	if e.Attempts > 1 {
		return fmt.Sprintf("%s %q: after %d attempts: %s: %v", e.Method, e.URL, e.Attempts, e.Phase, e.Err)
	}
	return fmt.Sprintf("%s %q: %s: %v", e.Method, e.URL, e.Phase, e.Err)
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether the cause is a time-out.
func (e *Error) Timeout() bool {
	var cause interface{ Timeout() bool }
	return errors.As(e.Err, &cause) && cause.Timeout()
}

// Is makes every time-out match context.DeadlineExceeded.
func (e *Error) Is(target error) bool { return target == context.DeadlineExceeded && e.Timeout() }

// Refuse closes the body of a request that will not be sent, and returns its error.
func Refuse(req *http.Request, phase Phase, cause error) *Error {
	if req.Body != nil {
		_ = req.Body.Close() // it is not wanted
	}
	return &Error{Method: Method(req), URL: SafeURL(req.URL), Phase: phase, Attempts: 1, Err: cause}
}

// Describe returns what a RoundTripper has returned for req as an Error that the
// caller may change. It keeps what a layer further in has said.
func Describe(req *http.Request, err error) *Error {
	e := &Error{Method: Method(req), URL: SafeURL(req.URL), Phase: PhaseTransport, Sent: true, Attempts: 1, Err: err}
	if quoting, ok := err.(*url.Error); ok { //nolint:errorlint // a wrapper's text cannot be changed
		u, _ := url.Parse(quoting.URL) // nil, and so left out, if it is malformed
		e.Err = &url.Error{Op: quoting.Op, URL: SafeURL(u), Err: quoting.Err}
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		if err == error(inner) { //nolint:errorlint // nothing has been added to it
			return new(*inner)
		}
		e.Phase, e.Sent, e.Attempts = inner.Phase, inner.Sent, inner.Attempts
	} else if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		e.Sent = false // how net/http's Transport says so
	}
	return e
}

// IsLocal reports whether a request failed here, which says nothing of its origin.
func IsLocal(e *Error) bool {
	return e.Phase == PhaseRequest || e.Phase == PhaseWait || e.Phase == PhaseBreaker || e.Phase == PhaseRateLimit
}

// SafeURL returns u without the parts that may be secret.
func SafeURL(u *url.URL) string {
	if u == nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// Causes that any layer may give.
var (
	ErrNoURL      = errors.New("nil URL")
	ErrNoResponse = errors.New("the RoundTripper returned neither a response nor an error")
)
