package server

import (
	"net/http"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/engine"
	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

// An h2Input is lent to a connection on the event loop while it has input.
type h2Input [64 << 10]byte

var h2Inputs = sync.Pool{New: func() any { return new(h2Input) }}

// read is the job of the turn's holder.
func (c *h2Conn) read() {
	if c.in.Buffer() == nil {
		c.in = wire.NewInput(h2Inputs.Get().(*h2Input)[:0])
	}
	for reads := 0; ; reads++ {
		// After one read the event loop usually has no more, and then this
		// goroutine does the work itself.
		closing := c.receive(reads > 1 || !c.onLoop)
		c.engine.SetIdle(!closing) // a peer that never pauses must not outlast the deadline
		err := c.in.Fill(c.io)
		c.engine.SetIdle(false)
		if err == nil {
			continue
		}
		if c.in.Empty() {
			if len(c.in.Buffer()) == len(h2Input{}) {
				h2Inputs.Put((*h2Input)(c.in.Buffer()))
			}
			c.in = wire.Input{}
		}
		if err == engine.ErrIdle { //nolint:errorlint // crypto/tls does not wrap it
			c.engine.Park()
		} else {
			c.disconnect()
		}
		c.work()
		return
	}
}

// receive handles the whole frames in the input. With delegate, it has another
// goroutine see to what follows from them.
func (c *h2Conn) receive(delegate bool) (closing bool) {
	if c.in.Empty() && !delegate {
		return false
	}
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastTick = now.Add(-c.core.Elapse(now.Sub(c.lastTick)))
	for c.stage < h2Closing || c.orderly {
		n, err := c.core.Next(c.in.Unread(), &c.event)
		if err != nil {
			c.fail(err)
			c.orderly = false
		}
		if n == 0 {
			break
		}
		c.in.Consume(n)
		c.lastFrame = now
		c.onEvent(&c.event, now)
		shrink(&c.core.Head)
		if !c.core.MidBlock() {
			c.headBy = time.Time{}
		}
	}
	c.event = h2.Event[*h2Stream]{}
	if closing = c.stage >= h2Closing; closing {
		if !c.orderly {
			c.in.Consume(len(c.in.Unread()))
		}
	} else if c.headBy.IsZero() && (c.core.MidBlock() || h2.StartsBlock(c.in.Unread())) {
		c.headBy = c.schedule(now, c.svc.headTimeout)
	}
	c.resume()
	if delegate || closing {
		c.kick()
	}
	return closing
}

func (c *h2Conn) onEvent(e *h2.Event[*h2Stream], now time.Time) {
	switch e.Kind {
	case h2.Headers:
		c.onRequest(e, now)
	case h2.Data:
		e.Stream.Owner.onData(e.Data, e.End)
	case h2.Trailers:
		e.Stream.Owner.onTrailers(&c.core.Head)
	case h2.Reset:
		if !e.Err.Remote {
			c.countError(e.Err)
		} else if e.Stream.Owner.started {
			c.core.Forgive()
		}
		e.Stream.Owner.onReset(e.Err)
	case h2.PingAck:
		c.onPingAck(string(e.Data))
	case h2.GoAway:
		c.drain()
	case h2.None:
	}
}

// Compression lets a few bytes stand for a whole large head. So what the heads of a
// connection's requests take beyond freeHead each has a budget.
const (
	freeHead      = 32 << 10
	minHeadBudget = 4 << 20
	fieldCost     = 96 // its place in a table, and in an http.Header
)

func headCost(h *message.Head) int { return max(0, len(h.Buf)+fieldCost*len(h.Fields)-freeHead) }

// affords reports whether a stream that has spent own may spend size more. One that
// is alone in spending is bounded by the limit on a head.
func (c *h2Conn) affords(size, own int) bool {
	return size == 0 || c.headBytes == own || c.headBytes <= max(minHeadBudget, c.svc.headLimit)-size
}

func (c *h2Conn) onRequest(e *h2.Event[*h2Stream], now time.Time) {
	if c.output == nil && c.core.Pending() == 0 {
		c.borrowOutput()
	}
	size := headCost(&c.core.Head)
	if c.held >= c.settings.core.MaxStreams || !c.affords(size, 0) {
		c.refuse(e, &h2.Error{Code: h2.RefusedStream, Reason: "too_many_streams"})
		return
	}
	s := h2Streams.Get().(*h2Stream)
	r := &s.exchange.Request
	urgency := uint8(h2.DefaultUrgency)
	if e.TooLarge {
		r.Major, r.KnownMethod, r.ContentLength, size = 2, c.core.Method(), -1, 0
	} else {
		var err *h2.Error
		if urgency, err = c.core.ReadRequest(r, e); err != nil {
			s.recycle()
			c.refuse(e, err)
			return
		}
	}
	c.core.Accept(&s.state, e, r.ContentLength)
	s.state.Urgency = urgency
	s.c, s.changed.L = c, &c.mu
	s.h2Shared = h2Shared{bodyEnded: e.End, owesContinue: r.Continue, tooLarge: e.TooLarge, headSize: size}
	if !e.End {
		s.readBy = c.schedule(now, c.svc.HTTP.ReadTimeout)
	}
	s.writeBy = c.schedule(now, c.svc.HTTP.WriteTimeout)

	if c.first == nil {
		c.first = s
	} else {
		c.last.next = s
	}
	c.last = s
	c.held++
	c.headBytes += size
	if c.active++; c.active == 1 {
		c.report(http.StateActive)
	}
	if c.accepted++; c.accepted == c.svc.MaxRequestsPerConn {
		c.drain()
	}
}

func (c *h2Conn) refuse(e *h2.Event[*h2Stream], err *h2.Error) {
	c.countError(err)
	c.core.Refuse(e, err.Code)
}

func (c *h2Conn) countError(err *h2.Error) {
	c.counters.errors.Add(1)
	if count := c.settings.CountError; count != nil {
		count(err.Reason)
	}
}
