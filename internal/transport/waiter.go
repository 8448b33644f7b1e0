package transport

import (
	"container/list"
	"context"
	"sync/atomic"
	"time"
)

// A waiter is a request that needs a connection. Its fields are guarded by
// origin.mu until ready is closed.
type waiter struct {
	ctx     context.Context
	element *list.Element
	dial    *dial // that was started for it, if any
	ready   chan struct{}
	lease   lease
	err     *Error
}

// A dial is a connection being made. It runs on a goroutine of its own, since the
// request that it was started for may get another connection sooner, or give up
// while others still wait.
type dial struct {
	cancel context.CancelFunc
	phase  atomic.Value // a Phase
}

func (t *Transport) acquire(c *Call) (lease, *Error) {
	o := t.origin(c.Route)
	if l := o.take(); l.conn != nil {
		o.mu.Unlock()
		return l, nil
	}
	w := &waiter{ctx: c.ctx, ready: make(chan struct{})}
	w.element = o.waiters.PushBack(w)
	o.unlock()

	var expired <-chan time.Time
	if !c.Deadline.IsZero() {
		timer := time.NewTimer(time.Until(c.Deadline))
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-w.ready:
		return w.lease, w.err
	case <-c.ctx.Done():
	case <-expired:
	}
	return lease{}, &Error{Phase: o.leave(w), Err: t.interruption(c.ctx, c.Deadline)}
}

// leave withdraws a waiter, and returns what it was waiting for.
func (o *origin) leave(w *waiter) Phase {
	o.mu.Lock()
	phase := PhaseWait
	if w.dial != nil {
		phase = w.dial.phase.Load().(Phase)
	}
	if w.element != nil {
		o.waiters.Remove(w.element)
		// Its dial passes to one who has none, or else is of no use.
		if w.dial != nil && !o.bequeath(w.dial) {
			w.dial.cancel()
		}
	}
	o.unlock()
	if c := w.lease.conn; c != nil {
		_ = o.release(c) // it came too late
	}
	return phase
}

// bequeath passes a dial to a waiter who has none, if there is one. Otherwise nobody
// waits on it any more, since it may be one that hangs.
func (o *origin) bequeath(d *dial) bool {
	heir := o.firstWithoutDial()
	if heir == nil {
		o.awaitedDials--
		return false
	}
	heir.dial = d
	return true
}

func (o *origin) firstWithoutDial() *waiter {
	for e := o.waiters.Front(); e != nil; e = e.Next() {
		if w := e.Value.(*waiter); w.dial == nil {
			return w
		}
	}
	return nil
}

// answer ends a wait. o.mu is held.
func (o *origin) answer(w *waiter, l lease, err *Error) {
	o.waiters.Remove(w.element)
	w.element, w.lease = nil, l
	if err != nil {
		w.err = new(*err) // each caller adds to its own
	}
	close(w.ready)
}

// serveWaiters hands out what there is, and dials for the rest. o.mu is held.
func (o *origin) serveWaiters() {
	for o.waiters.Len() > 0 {
		w := o.waiters.Front().Value.(*waiter)
		if o.t.Closed() {
			o.answer(w, lease{}, &Error{Phase: PhaseWait, Err: ErrClosed})
			continue
		}
		l := o.take()
		if l.conn == nil {
			break
		}
		if o.answer(w, l, nil); w.dial != nil {
			o.bequeath(w.dial) // or else it goes on, to fill the pool
		}
	}
	cfg := &o.t.cfg
	wanted := o.waiters.Len()
	if !o.speaksHTTP1 {
		wanted = min(wanted, 1)
	}
	if cfg.HTTP2.StrictMaxConcurrentRequests && len(o.multiplexed) > 0 {
		wanted = 0
	}
	for o.awaitedDials < wanted && (cfg.MaxConns == 0 || len(o.conns)-o.tunnels+o.dials < cfg.MaxConns) {
		if w := o.firstWithoutDial(); w == nil || !o.startDial(w) {
			break
		}
	}
}

func (o *origin) startDial(w *waiter) bool {
	// The context keeps the request's values, for DialContext and for tracing.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), o.t.cfg.ConnectTimeout)
	d := &dial{cancel: cancel}
	d.phase.Store(PhaseDial)
	started := o.t.Go(func() {
		defer cancel()
		defer context.AfterFunc(o.t.ctx, cancel)()
		c, err := o.connect(ctx, d)
		if err != nil && ctx.Err() != nil {
			err.Err = ctx.Err()
		}
		o.dialled(d, c, err)
	})
	if !started {
		cancel()
		o.serveWaiters() // which now fails them
		return false
	}
	w.dial = d
	o.dials++
	o.awaitedDials++
	return true
}

func (o *origin) dialled(d *dial, c *conn, err *Error) {
	o.mu.Lock()
	o.dials--
	var owner *waiter
	for e := o.waiters.Front(); e != nil && owner == nil; e = e.Next() {
		if w := e.Value.(*waiter); w.dial == d {
			owner, w.dial = w, nil
			o.awaitedDials--
		}
	}
	var surplus *conn
	switch {
	case err == nil && o.t.Closed():
		surplus = c
	case err == nil:
		surplus = o.add(c, owner)
	case owner == nil || o.t.Closed():
	case !o.speaksHTTP1 && len(o.conns) == 0 && o.awaitedDials == 0:
		// They were all waiting for this one, and would each fail in turn.
		for o.waiters.Len() > 0 {
			o.answer(o.waiters.Front().Value.(*waiter), lease{}, err)
		}
	default:
		o.answer(owner, lease{}, err)
	}
	o.unlock()
	if surplus != nil {
		surplus.close()
	} else if err == nil && c.h2 != nil {
		c.h2.start()
	}
}

// add puts a new connection in the pool, or in the hands of the waiter that it was
// made for. It returns c if there is no room for it. o.mu is held.
func (o *origin) add(c *conn, owner *waiter) (surplus *conn) {
	o.conns[c] = struct{}{}
	if o.speaksHTTP1 = c.h2 == nil; !o.speaksHTTP1 {
		o.multiplexed = append(o.multiplexed, c)
	}
	if owner == nil {
		return o.rest(c)
	}
	c.load, c.used = 1, true
	o.answer(owner, lease{conn: c}, nil)
	return nil
}
