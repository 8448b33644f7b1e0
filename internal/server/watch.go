package server

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/h2"
)

// A watch cancels an HTTP/1 request's context when its client goes away. It is
// guarded by conn.mu.
//
// A client that has only stopped sending may still be reading. As in net/http,
// that cancels the context once the body is consumed, and the response is sent.
type watch struct {
	ctx         *exchange.Context // the current request's, if it has asked
	bodyPending bool
	peerClosed  bool
	broken      bool
	leaseEnded  bool
	lease       *lease
}

func (w *watch) gone() bool {
	if w.lease != nil {
		return w.leaseEnded // the tenant may have the peer's last words still to read
	}
	return w.broken || w.peerClosed && !w.bodyPending
}

// Hangup implements engine.Session.
func (c *conn) Hangup(broken bool) {
	c.mu.Lock()
	c.peerClosed = true
	c.broken = c.broken || broken
	c.unlockAndCancelIfGone()
}

// Watch implements exchange.Stream.
func (c *conn) Watch(ctx *exchange.Context) (gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gone() {
		return true
	}
	c.ctx = ctx
	c.startWatching()
	return false
}

// bodyConsumed ends the reading of a request, and with it the read deadline.
func (c *conn) bodyConsumed() {
	c.mu.Lock()
	c.bodyPending = false
	c.setDeadline(time.Time{})
	c.startWatching()
	c.unlockAndCancelIfGone()
}

func (c *conn) startWatching() {
	if c.ctx != nil && !c.bodyPending && c.phase() != phaseReleased {
		c.engine.Watch()
	}
}

func (c *conn) unlockAndCancelIfGone() {
	ctx := c.ctx
	gone := c.gone()
	c.mu.Unlock()
	if ctx != nil && gone {
		ctx.Cancel()
	}
}

// unwatch takes the connection back for reading. Nothing may call Watch any more
// for the current request, or the phase must be phaseReleased.
func (c *conn) unwatch() {
	c.mu.Lock()
	c.ctx = nil
	c.mu.Unlock()
	c.engine.Unwatch()
}

// IsDisconnect reports whether err is what a handler gets when its client leaves.
func IsDisconnect(err error) bool {
	op, isNet := errors.AsType[*net.OpError](err)
	_, isReset := errors.AsType[*h2.Error](err)
	return isNet && op.Op != "dial" || isReset ||
		errors.Is(err, errDisconnected) || errors.Is(err, net.ErrClosed) || errors.Is(err, context.Canceled) || errors.Is(err, io.ErrUnexpectedEOF)
}
