package websocket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/ws"
)

// A Conn is a WebSocket connection. Its methods are safe for concurrent use. Close it when
// it is no longer wanted.
//
// It answers pings and close frames itself, within half a second if the program is not
// reading, but sees nothing beyond a message that the program has yet to read.
type Conn struct {
	socket      socket
	isClient    bool
	deflate     ws.Deflate
	subprotocol string

	in        input
	out       output
	attendant attendant

	// ending is why the connection is closing. It is set once, before anything can notice.
	ending atomic.Pointer[CloseError]
	closed atomic.Bool // the socket is, and then done is too
	done   chan struct{}

	mu        sync.Mutex
	timer     *time.Timer // for tick
	keeper    keeper
	groups    []*Group
	cancel    context.CancelFunc // of the request's context, unless the server sees to that
	handshook bool               // the peer's close frame has come
}

type socket interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
}

const (
	// closeTimeout bounds a closing handshake.
	closeTimeout = 5 * time.Second

	// lingerTime is how long a peer that has been told of the end has to close its side.
	lingerTime = time.Second
)

func newConn(s socket, isClient bool, deflate ws.Deflate, opts *Options) *Conn {
	c := &Conn{socket: s, isClient: isClient, deflate: deflate, done: make(chan struct{})}
	c.in.poller, _ = s.(exchange.Poller)
	c.in.receiver = ws.Receiver{FromClient: !isClient, Compression: deflate.WindowBits != 0}
	if c.in.limit = cmp.Or(opts.MaxMessageSize, 1<<20); c.in.limit < 0 {
		c.in.limit = math.MaxInt64
	}
	if c.keeper.interval = cmp.Or(opts.PingInterval, 30*time.Second); c.keeper.interval < 0 {
		c.keeper.interval = math.MaxInt64
	}
	c.in.turn.init(c.interruptRead)
	c.out.turn.init(func(cause error) { _ = c.abort(cause) })
	return c
}

// Subprotocol returns the one that was agreed on, or "".
func (c *Conn) Subprotocol() string { return c.subprotocol }

// Done returns a channel that is closed when the connection is.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close sends what has been broadcast to c and then a close frame, waits up to 5 seconds
// for the peer's, and closes the connection. Messages that come meanwhile are dropped. A
// reason is cut to 123 bytes. Close may be called again.
//
// It returns an error if it began the handshake and the peer did not finish it.
func (c *Conn) Close(code StatusCode, reason string) error {
	var misuse error
	if !ws.IsSendable(int(code)) && code != StatusNoStatusRcvd {
		misuse = fmt.Errorf("websocket: a connection cannot be closed with %d", code)
		code, reason = StatusInternalError, ""
	}
	began := c.beginClose(code, reason)
	if c.in.turn.take(context.Background(), c.done) == nil {
		for c.discardMessage() == nil {
		}
		c.endRead()
	}
	<-c.done
	c.mu.Lock()
	defer c.mu.Unlock()
	if began && misuse == nil && !c.handshook {
		return errNoCloseFrame
	}
	return misuse
}

var errNoCloseFrame = errors.New("websocket: the peer did not finish the closing handshake")

// beginClose sends a close frame, unless the connection is closing already, and sees to it
// that it ends. It does not block.
func (c *Conn) beginClose(code StatusCode, reason string) bool {
	if !c.ending.CompareAndSwap(nil, &CloseError{Code: code, Reason: reason}) {
		return false
	}
	c.sendClose()
	c.attend()
	return true
}

// sendClose queues the close frame for c.ending, unless that has been done.
func (c *Conn) sendClose() {
	c.endWithin(closeTimeout)
	if e := c.ending.Load(); e.Code != StatusAbnormalClosure {
		c.sendControl(ws.Close, ws.ClosePayload(int(e.Code), e.Reason))
	}
}

// finish ends the connection for the holder of the read turn, who has had a close frame
// or found a fault. It sends a close frame of its own, if none has been sent.
func (c *Conn) finish(code int, reason string, byPeer bool) error {
	c.mu.Lock()
	c.handshook = byPeer
	c.mu.Unlock()
	c.ending.CompareAndSwap(nil, &CloseError{Code: StatusCode(code), Reason: reason})
	c.sendClose() // whoever began may not have come to that yet
	c.flush()
	// The server closes first (RFC 6455, 7.1.1). After a fault input may still be coming,
	// and closing on that would reset the connection and lose the close frame.
	if c.isClient || !byPeer {
		c.endWithin(lingerTime)
		if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // or else the time runs out
		}
		_, _ = io.Copy(io.Discard, struct{ io.Reader }{c.socket})
	}
	return c.abort(nil)
}

// abort closes the socket, and returns why the connection has ended: for cause, unless it
// was ending already.
func (c *Conn) abort(cause error) error {
	if c.ending.Load() == nil {
		if cause == io.EOF {
			cause = io.ErrUnexpectedEOF // which no caller will take for a message's end
		}
		c.ending.CompareAndSwap(nil, &CloseError{Code: StatusAbnormalClosure, Err: cause})
	}
	if !c.closed.Swap(true) {
		c.mu.Lock()
		c.timer.Stop()
		groups, cancel := c.groups, c.cancel
		c.groups = nil
		c.mu.Unlock()
		for _, g := range groups {
			g.forget(c)
		}
		c.in.turn.stopWatching()
		c.out.turn.stopWatching()
		c.out.queue.discard()
		if closeAtOnce(c.socket); cancel != nil {
			cancel()
		}
		close(c.done)
	}
	return c.ended()
}

// ended is err for a connection that has closed. It lets abort finish, so that a handler that
// returns the error finds its context cancelled, and is not logged as having failed.
func (c *Conn) ended() error {
	<-c.done
	return c.ending.Load()
}

// cancelWhenClosed has abort call cancel.
func (c *Conn) cancelWhenClosed(cancel context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel = cancel; c.closed.Load() {
		cancel()
	}
}

// closeAtOnce keeps TLS from waiting on a peer that does not read to say goodbye to it.
func closeAtOnce(s socket) {
	var beneath any = s
	if u, ok := s.(upgraded); ok {
		beneath = u.beneath
	}
	if secure, ok := beneath.(*tls.Conn); ok {
		_ = secure.NetConn().Close()
	}
	_ = s.Close() // there is nothing more to lose
}

// err returns why the connection is closing, or nil.
func (c *Conn) err() error {
	if e := c.ending.Load(); e != nil {
		return e
	}
	return nil
}
