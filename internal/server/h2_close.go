package server

import (
	"errors"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/h2"
)

const (
	// warningPing follows the first GOAWAY. Its answer proves that every request
	// which the client sent before it knew has arrived (RFC 9113, 6.8).
	warningPing = "shutdown"
	warningTime = time.Second // for a client that does not answer

	// A client acknowledges content as it reads it, and would be reset, losing the
	// rest, if the socket had closed by then. So after more than slowOutput,
	// farewellPing follows the last of it, and the socket stays open for its answer,
	// or the client's close, for maxLingerTime rather than h2LingerTime.
	farewellPing  = "farewell"
	slowOutput    = 64 << 10
	h2LingerTime  = time.Second
	maxLingerTime = 30 * time.Second
)

var errDisconnected = errors.New("http2: the connection has closed")

// Except where noted, c.mu is held for all that follows.

// shutDown starts a graceful close from outside. c.mu is not held.
func (c *h2Conn) shutDown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warn()
	c.kick()
}

// warn takes the first step of a graceful close.
func (c *h2Conn) warn() {
	if c.stage == h2Serving {
		c.stage = h2Warned
		c.core.WarnOfGoAway()
		c.core.Ping(warningPing)
		c.drainBy = c.schedule(time.Now(), warningTime)
	}
}

// drain takes the second: the streams accepted so far are the last.
func (c *h2Conn) drain() {
	if c.stage < h2Draining {
		c.stage = h2Draining
		c.core.GoAway(h2.NoError, "")
		c.closeIfDrained()
	}
}

// onIdle follows the return of the last active handler.
func (c *h2Conn) onIdle() {
	if c.stage >= h2Closing {
		return
	}
	c.report(http.StateIdle)
	if c.svc.idleTimeout > 0 {
		c.idleBy = c.schedule(time.Now(), c.svc.idleTimeout)
	}
	if !c.svc.server.keepsAlive() {
		c.warn()
	}
	c.closeIfDrained()
}

func (c *h2Conn) closeIfDrained() {
	if c.stage != h2Draining || c.active > 0 {
		return
	}
	for s := range c.core.Streams() {
		s.Owner.reset(h2.NoError, nil) // answered, with a body still coming
	}
	c.stage, c.orderly = h2Closing, true
	if c.unconfirmed+int64(c.core.Pending()) > slowOutput {
		c.core.Ping(farewellPing)
	}
	// The last output may take as long as the configuration lets anything take.
	c.await(phaseActive, max(c.svc.HTTP.WriteTimeout, c.svc.idleTimeout))
}

// fail ends the connection for an error (RFC 9113, 5.4.1).
func (c *h2Conn) fail(err *h2.Error) {
	if c.stage < h2Closing {
		c.countError(err)
		c.core.GoAway(err.Code, err.Reason)
		c.abandon(h2Closing)
		c.await(phaseActive, h2LingerTime)
	}
}

// abandon moves on to a stage in which no stream can live.
func (c *h2Conn) abandon(stage h2Stage) {
	c.stage = max(c.stage, stage)
	for s := range c.core.Streams() {
		c.core.Drop(s)
		s.Owner.onReset(errDisconnected)
	}
}

// shut ends the output. c.mu is released meanwhile.
func (c *h2Conn) shut() {
	c.stage = h2Shut
	if c.orderly && c.unconfirmed > slowOutput {
		c.await(phaseActive, maxLingerTime)
	} else {
		c.await(phaseActive, h2LingerTime)
	}
	c.mu.Unlock()
	c.closeWrite() // failing that, GOAWAY has said it
	c.mu.Lock()
}

func (c *h2Conn) onPingAck(data string) {
	switch {
	case data == warningPing && c.stage == h2Warned:
		c.drain()
	case data == farewellPing && c.stage >= h2Closing && c.unconfirmed > 0:
		c.unconfirmed = 0
		c.await(phaseActive, h2LingerTime)
	}
}

// disconnect follows the end of the input. c.mu is not held.
func (c *h2Conn) disconnect() {
	c.mu.Lock()
	c.abandon(h2Closed)
	c.core.TakeOutput(nil)
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	_ = c.io.Close()
}
