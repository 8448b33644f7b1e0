package client

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/transport"
)

// A Phase is a part of a request's life. It is a string type.
type Phase = layer.Phase

// The phases, in their usual order.
const (
	PhaseRequest   Phase = "request"    // checking the request
	PhaseBreaker   Phase = "breaker"    // asking the circuit breaker
	PhaseRateLimit Phase = "rate limit" // waiting for the rate limit
	PhaseWait      Phase = "wait"       // waiting for a connection to come free, or to retry
	PhaseDial      Phase = "dial"       // resolving and connecting
	PhaseProxy     Phase = "proxy"      // choosing, reaching and going through a proxy
	PhaseTLS       Phase = "tls"        // the handshake with the origin
	PhaseSend      Phase = "send"       // sending the request
	PhaseResponse  Phase = "response"   // waiting for the response's head, and reading it
	PhaseRedirect  Phase = "redirect"   // following a redirect
	PhaseBody      Phase = "body"       // reading and decoding the response's body
	PhaseTransport Phase = "transport"  // anywhere in Config.Middleware or Config.Transport
)

// An Error is the failure of a request. The layers return the same type, also when
// they are used without a Client. Its fields are:
//
//	Method   string
//	URL      string // without user, password, query and fragment, which may be secret
//	Phase    Phase
//	Sent     bool   // false only if no server can have acted on the request
//	Attempts int    // how many the retry layer made; without that layer, 1
//	Err      error  // the cause, which Unwrap returns
//
// With [errors.Is], a cancellation matches [context.Canceled], and any time-out
// [context.DeadlineExceeded]. Its Timeout method reports the latter too.
type Error = layer.Error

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
	return &Error{Method: method, URL: withoutSecrets(url), Phase: phase, Sent: sent, Attempts: 1, Err: err}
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
