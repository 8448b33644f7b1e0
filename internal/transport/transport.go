// Package transport joins sockets to the protocol cores for the client. It keeps
// the connections, and carries one request and its response over them.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// Config says how to reach servers. Every field but the two functions has been set.
type Config struct {
	TLS       *tls.Config
	Protocols http.Protocols
	HTTP2     http.HTTP2Config
	Dial      func(ctx context.Context, network, addr string) (net.Conn, error)

	// Proxy is asked once for an origin whose requests name no proxy themselves.
	Proxy func(*url.URL) (*url.URL, error)

	MaxConns, MaxIdleConns      int // for each origin; a MaxConns of 0 is no limit
	ConnectTimeout, IdleTimeout time.Duration
	MaxHeadBytes                int
}

// A Transport is a pool of connections. It is safe for concurrent use.
type Transport struct {
	cfg     Config
	origins sync.Map // Route to *origin, for as long as that has connections or callers

	// ctx ends at Close. Starting a goroutine and closing exclude each other.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	closing    sync.RWMutex
	goroutines sync.WaitGroup
}

// New returns a Transport with no connections.
func New(cfg Config) *Transport {
	t := &Transport{cfg: cfg}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// ErrClosed is the cause of every failure that Close brings about.
var ErrClosed = errors.New("the client is closed")

// Closed reports whether Close has been called.
func (t *Transport) Closed() bool { return t.ctx.Err() != nil }

// Life returns a context that ends at Close, with ErrClosed as its cause.
func (t *Transport) Life() context.Context { return t.ctx }

// Go runs f on a goroutine that Close waits for, unless Close has been called.
func (t *Transport) Go(f func()) bool {
	t.closing.RLock()
	defer t.closing.RUnlock()
	if t.Closed() {
		return false
	}
	t.goroutines.Go(f)
	return true
}

// Close ends all connections and requests, and waits for its goroutines.
func (t *Transport) Close() {
	t.closing.Lock()
	t.cancel(ErrClosed)
	t.closing.Unlock()
	for _, o := range t.origins.Range {
		o.(*origin).close()
	}
	t.goroutines.Wait()
}

// CloseIdle closes the connections that carry no request.
func (t *Transport) CloseIdle() {
	for _, o := range t.origins.Range {
		o.(*origin).closeIdle(0)
	}
}

// maxUnprocessed bounds how often a request is sent again because a server has
// said that it did not look at it.
const maxUnprocessed = 8

// Do sends c's request and returns once the head of the final response is in c.
// The request's body is closed, now or when it has been sent.
func (t *Transport) Do(ctx context.Context, c *Call) *Error {
	c.ctx, c.trace = ctx, httptrace.ContextClientTrace(ctx)
	sent, resent, unprocessed := false, false, 0
	for {
		err := t.attempt(c)
		if err == nil {
			return nil
		}
		sent = sent || err.Sent
		again := false
		switch err.retry {
		case retryAlways:
			again = true // each time uses up a connection that was in the pool
		case retryUnprocessed:
			unprocessed++
			again = unprocessed <= maxUnprocessed
		case retryIdempotent:
			again, resent = !resent && c.idempotent(), true
		case retryNever:
		}
		if cause := t.interruption(c.ctx, c.Deadline); cause != nil {
			err.Err, again = cause, false
		}
		if again {
			c.refusals = unprocessed
			if again = c.rewind(); again {
				continue
			}
		}
		c.source.close()
		err.Sent = sent
		return err
	}
}

func (t *Transport) attempt(c *Call) *Error {
	if err := t.interruption(c.ctx, time.Time{}); err != nil {
		return &Error{Phase: PhaseWait, Err: err}
	}
	if c.trace != nil && c.trace.GetConn != nil {
		c.trace.GetConn(c.Route.address())
	}
	lease, err := t.acquire(c)
	if err != nil {
		return err
	}
	if lease.conn.h2 != nil {
		return lease.conn.h2.exchange(c, lease)
	}
	return lease.conn.exchange(c, lease)
}

// interruption returns why a request has been called off, if it has.
func (t *Transport) interruption(ctx context.Context, deadline time.Time) error {
	if err := layer.Interruption(ctx); err != nil {
		return err
	}
	if !deadline.IsZero() && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	if t.Closed() {
		return ErrClosed
	}
	return nil
}

// Warmup makes sure of n connections on c's route, within the limits on those. One
// HTTP/2 connection is always enough.
func (t *Transport) Warmup(ctx context.Context, c *Call, n int) *Error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.ctx, c.trace = ctx, httptrace.ContextClientTrace(ctx)
	if n = min(n, t.cfg.MaxIdleConns); t.cfg.MaxConns > 0 {
		n = min(n, t.cfg.MaxConns)
	}
	// Connections that others hold count too, and are not waited for.
	warm := func() bool {
		o := t.origin(c.Route)
		defer o.unlock()
		return !t.Closed() && (len(o.multiplexed) > 0 || len(o.conns)-o.tunnels >= n)
	}
	if warm() {
		return nil
	}
	// Each is held until all have been got, so that no two are the same.
	conns, errs := make([]*conn, n), make([]*Error, n)
	hold := func(i int) {
		lease, err := t.acquire(c)
		if conns[i], errs[i] = lease.conn, err; warm() {
			stop(errWarm)
		}
	}
	alone := 0
	if t.mayMultiplex(c.Route) {
		hold(0) // it shows the protocol
		alone = 1
	}
	var all sync.WaitGroup
	if errs[0] == nil && !errors.Is(context.Cause(ctx), errWarm) {
		for i := alone; i < n; i++ {
			all.Go(func() { hold(i) })
		}
	}
	all.Wait()
	for _, conn := range conns {
		if conn != nil {
			_ = conn.origin.release(conn) // a surplus one is closed
		}
	}
	if errors.Is(context.Cause(ctx), errWarm) {
		return nil
	}
	return cmp.Or(errs...)
}

var errWarm = errors.New("there are enough connections")
