package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ramjet/ramjet/internal/transport"
)

// A Phase is a part of a request's life.
type Phase string

// The phases, in their usual order.
const (
	PhaseRequest   Phase = "request"   // checking the request
	PhaseWait      Phase = "wait"      // waiting for a connection to come free
	PhaseDial      Phase = "dial"      // resolving and connecting
	PhaseProxy     Phase = "proxy"     // choosing, reaching and going through a proxy
	PhaseTLS       Phase = "tls"       // the handshake with the origin
	PhaseSend      Phase = "send"      // sending the request
	PhaseResponse  Phase = "response"  // waiting for the response's head, and reading it
	PhaseRedirect  Phase = "redirect"  // following a redirect
	PhaseBody      Phase = "body"      // reading and decoding the response's body
	PhaseTransport Phase = "transport" // anywhere in Config.Middleware or Config.Transport
)

// An Error is the failure of a request. With [errors.Is], a cancellation matches
// [context.Canceled], and any time-out [context.DeadlineExceeded].
type Error struct {
	Method string
	URL    string // without user, password, query and fragment, which may be secret
	Phase  Phase

	// Sent is false only if no server can have acted on the request, so that it is
	// safe to make it again whatever its method.
	Sent bool

	Err error
}

func (e *Error) Error() string {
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

// Causes of an Error, for errors.Is.
var (
	ErrClosed           = transport.ErrClosed
	ErrTooManyRedirects = errors.New("too many redirects")
	ErrTooLarge         = errors.New("the body is larger than Config.MaxResponseBytes")
)

var (
	errNoRequest = errors.New("nil request")
	errNoContext = errors.New("nil context")
)

// A StatusError is the cause of an Error from a JSON method of Client when the
// status is not 2xx.
type StatusError struct {
	StatusCode int
	Body       []byte // the first 4 KiB
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
}

func newError(method, url string, phase Phase, sent bool, err error) *Error {
	return &Error{Method: method, URL: withoutSecrets(url), Phase: phase, Sent: sent, Err: err}
}

func fromTransport(method, url string, err *transport.Error) *Error {
	return newError(method, url, Phase(err.Phase), err.Sent, err.Err)
}

// withoutSecrets works on any text, since the URL may be what is wrong.
func withoutSecrets(url string) string {
	scheme, rest, ok := strings.Cut(url, "://")
	if scheme += "://"; !ok || strings.ContainsAny(scheme, "?#@") {
		scheme, rest = "", url
	}
	// A password with a stray "/", "?" or "#" looks like a port that is no number.
	end := authorityEnd(rest)
	if _, _, _, err := splitAuthority(rest[:end]); err != nil {
		end = len(rest)
	}
	at := strings.LastIndexByte(rest[:end], '@')
	if at >= 0 && strings.ContainsAny(rest[:at], "?#") {
		return scheme // what follows may be either the host or more of the query
	}
	rest = rest[at+1:]
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	return scheme + rest
}
