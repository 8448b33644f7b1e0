// Package engine decides which goroutine runs a connection's protocol code. It
// knows sockets, readiness, deadlines and scheduling, and no HTTP.
//
// Protocol code is written once, in blocking style, against [Conn]. The
// portable engine gives each connection a goroutine. The event loop (Linux)
// lends it a worker only while it has something to do.
package engine

import (
	"io"
	"net"
)

// A Session is the protocol's side of a connection.
type Session interface {
	// Serve is called with the connection's turn, which is the right to read.
	// The session keeps the turn, even past returning, until it calls Park.
	// Serve may block for as long as it likes.
	Serve()

	// Standby is the call that Conn.Standby asks for. It may block.
	Standby()

	// Hangup says that the peer will send no more, though what it has sent may
	// still be unread. If broken, it will receive no more either. Hangup may
	// be called at any time, more than once, and must not block.
	Hangup(broken bool)
}

// A Conn is a connection under an engine. Only the holder of the turn may call
// Read, SetIdle, AwaitInput, Park, Unwatch and Release; the rest is safe on any goroutine.
type Conn interface {
	net.Conn

	// ReadFrom sends regular files with sendfile where the system allows it.
	io.ReaderFrom

	// Start hands the connection to s. Serve is first called at the latest
	// when there is input, the read deadline passes or the connection closes.
	Start(s Session)

	// SetIdle, while on, allows Read to return ErrIdle in place of waiting.
	SetIdle(on bool)

	// AwaitInput, after ErrIdle, keeps the turn and waits until a Read is worth making.
	AwaitInput()

	// Park gives up the turn after ErrIdle. Serve is called again, perhaps at
	// once and on another goroutine, for the same reasons as after Start.
	Park()

	// Standby asks for a call of Session.Standby on another goroutine, soon,
	// and at the latest when the caller blocks. Requests made before that call
	// begins are merged into it.
	Standby()

	// Watch asks for Hangup while nothing is reading. No Read may follow until
	// Unwatch has returned, which may clear the read deadline.
	Watch()
	Unwatch()

	// WritePair writes a and then b, in one system call where it can.
	WritePair(a, b []byte) error

	// CloseWrite ends the output and leaves the input open.
	CloseWrite() error

	// Reset closes the connection so that the peer sees an error, not an end.
	Reset()

	// Release takes the connection from the engine. It returns what the
	// listener gave or an equal of it, and any input that was read ahead.
	Release() (net.Conn, []byte, error)
}

// ErrIdle is Read's answer when there is no input and SetIdle is on.
//
// It is a temporary net.Error because crypto/tls passes such an error through
// and stays usable. A TLS connection is idle only when tls.Conn.Read has
// returned it: before that, records may be buffered with no event to come.
var ErrIdle error = &idleError{}

type idleError struct{}

func (*idleError) Error() string   { return "connection is idle" }
func (*idleError) Timeout() bool   { return false }
func (*idleError) Temporary() bool { return true }
