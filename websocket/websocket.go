// Package websocket is WebSocket (RFC 6455) with compression (RFC 7692), for servers
// and clients.
//
// [Upgrade] serves a native handler, [Accept] any http.Handler, and [Dial] a client. All
// give a [Conn]. A [Group] sends one message to many.
package websocket

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/origin"
	"github.com/ramjet/ramjet/internal/ws"
)

// Options are a connection's settings. nil and the zero value are good defaults.
type Options struct {
	// MaxMessageSize bounds a message that is received, once it is inflated. A larger one
	// closes the connection with StatusMessageTooBig. 0 means 1 MiB, and a negative
	// number no bound.
	MaxMessageSize int64

	// Compression offers or accepts permessage-deflate. Messages under 128 bytes are
	// sent as they are.
	Compression bool

	// Subprotocols are those that may be agreed on, the most wanted first.
	Subprotocols []string

	// Origins are those from which a server accepts browsers, beside its own. Each is
	// like "https://example.com" or "https://*.example.com", or is "*" for all.
	Origins []string

	// PingInterval is how often a silent peer is pinged. A peer that has not answered by
	// the next time, or that has kept a write from making progress for that long, is given
	// up for dead. 0 means 30 seconds, and a negative time never.
	PingInterval time.Duration
}

func (o *Options) orDefault() *Options {
	if o == nil {
		return new(Options)
	}
	return o
}

func (o *Options) check() error {
	for _, pattern := range o.Origins {
		if err := origin.Check(pattern); err != nil {
			return fmt.Errorf("websocket: Options.Origins: %w", err)
		}
	}
	for _, name := range o.Subprotocols {
		if !message.IsToken(name) {
			return fmt.Errorf("websocket: Options.Subprotocols: %q is not a token", name)
		}
	}
	return nil
}

// A MessageType says whether a message is text.
type MessageType int

// The types. A text is always valid UTF-8.
const (
	MessageText   = MessageType(ws.Text)
	MessageBinary = MessageType(ws.Binary)
)

// A StatusCode says why a connection has closed. Programs may define their own from 4000
// to 4999.
type StatusCode int

// The codes of RFC 6455, 7.4.1, and of IANA's registry.
const (
	StatusNormalClosure           StatusCode = 1000
	StatusGoingAway               StatusCode = 1001
	StatusProtocolError           StatusCode = 1002
	StatusUnsupportedData         StatusCode = 1003
	StatusNoStatusRcvd            StatusCode = 1005 // a close frame had no code
	StatusAbnormalClosure         StatusCode = 1006 // there was no close frame
	StatusInvalidFramePayloadData StatusCode = 1007
	StatusPolicyViolation         StatusCode = 1008
	StatusMessageTooBig           StatusCode = 1009
	StatusMandatoryExtension      StatusCode = 1010
	StatusInternalError           StatusCode = 1011
	StatusServiceRestart          StatusCode = 1012
	StatusTryAgainLater           StatusCode = 1013
	StatusBadGateway              StatusCode = 1014
)

// A CloseError is what a connection's methods return once it is closing. It has the code
// and reason of whichever peer began that, and matches [net.ErrClosed].
type CloseError struct {
	Code   StatusCode
	Reason string
	Err    error // the cause of a StatusAbnormalClosure
}

func (e *CloseError) Error() string {
	switch {
	case e.Err != nil:
		return fmt.Sprintf("websocket: connection lost: %v", e.Err)
	case e.Reason != "":
		return fmt.Sprintf("websocket: closed with %d: %q", e.Code, e.Reason)
	}
	return fmt.Sprintf("websocket: closed with %d", e.Code)
}

// Unwrap returns e.Err.
func (e *CloseError) Unwrap() error { return e.Err }

// Is makes e match net.ErrClosed.
func (e *CloseError) Is(target error) bool { return target == net.ErrClosed }

// CloseStatus returns the code of the [*CloseError] in err, or -1 if there is none.
func CloseStatus(err error) StatusCode {
	if e, ok := errors.AsType[*CloseError](err); ok {
		return e.Code
	}
	return -1
}
