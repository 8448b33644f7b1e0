package http3

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/ramjet/ramjet/internal/server"
)

// A companion is quic-go's server, as part of Ramjet's.
type companion struct {
	server.Settings
	h3  http3.Server
	udp net.PacketConn

	mu    sync.Mutex
	conns map[*connection]struct{}

	stopping sync.Once
	stopped  chan struct{}
}

// A connection is the context that a QUIC connection's requests start from.
type connection struct {
	context.Context
	values context.Context // the server's
	quic   *quic.Conn

	running     atomic.Int32
	deliveredBy atomic.Int64 // its responses so far, on the clock of sinceStart
}

// Clients are meant to close a connection after GOAWAY, but one that has vanished never will.
// Nothing says when a client has read a response, and a close may lose what it has not. So
// Shutdown allows a time for that, which is longer after more than slowOutput.
const (
	deliveryTime     = 5 * time.Second
	slowDeliveryTime = 30 * time.Second
	slowOutput       = 64 << 10
	sweepTime        = 500 * time.Millisecond
)

// answered follows the return of a handler that has written size bytes.
func (c *connection) answered(size int64) {
	by := sinceStart() + int64(deliveryTime)
	if size > slowOutput {
		by += int64(slowDeliveryTime - deliveryTime)
	}
	for was := c.deliveredBy.Load(); was < by && !c.deliveredBy.CompareAndSwap(was, by); {
		was = c.deliveredBy.Load()
	}
	c.running.Add(-1)
}

type connectionKey struct{}

func (c *connection) Value(key any) any {
	if key == (connectionKey{}) {
		return c
	}
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}

var start = time.Now()

func sinceStart() int64 { return int64(time.Since(start)) }

func newCompanion(udp net.PacketConn, settings server.Settings, config *quic.Config) *companion {
	c := &companion{Settings: settings, udp: udp, conns: map[*connection]struct{}{}, stopped: make(chan struct{})}
	// A nil one would allow 0-RTT. Without keep-alives, QUIC would end a connection whose
	// handlers have nothing to say for 30 seconds.
	config = cmp.Or(config, new(quic.Config)).Clone()
	config.KeepAlivePeriod = cmp.Or(config.KeepAlivePeriod, 15*time.Second)
	std := settings.HTTP
	c.h3 = http3.Server{
		Handler: c, TLSConfig: settings.TLS, ConnContext: c.track, MaxHeaderBytes: std.MaxHeaderBytes,
		QUICConfig:        config,
		ReadHeaderTimeout: settings.HeadTimeout,
		IdleTimeout:       cmp.Or(std.IdleTimeout, std.ReadTimeout, defaultIdleTimeout),
	}
	return c
}

// defaultIdleTimeout ends a connection that keep-alives would otherwise hold for ever.
const defaultIdleTimeout = 2 * time.Minute

func (c *companion) track(ctx context.Context, q *quic.Conn) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(c.Context, func() { cancel(context.Cause(c.Context)) })
	conn := &connection{Context: ctx, values: c.Context, quic: q}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns[conn] = struct{}{}
	context.AfterFunc(q.Context(), func() {
		detach()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.conns, conn)
	})
	return conn
}

func (c *companion) Serve() error { return c.h3.Serve(c.udp) }

// Shutdown leaves the connections open if ctx ends first, as Ramjet's does.
func (c *companion) Shutdown(ctx context.Context) error {
	c.stopping.Do(func() {
		go func() {
			defer close(c.stopped)
			_ = c.h3.Shutdown(context.Background()) // it fails only by its context
			_ = c.udp.Close()
		}()
	})
	sweep := time.NewTicker(sweepTime)
	defer sweep.Stop()
	for {
		select {
		case <-c.stopped:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-sweep.C:
			c.closeWhere(func(conn *connection) bool {
				return conn.running.Load() == 0 && sinceStart() > conn.deliveredBy.Load()
			})
		}
	}
}

func (c *companion) closeWhere(due func(*connection) bool) {
	c.mu.Lock()
	conns := slices.Collect(maps.Keys(c.conns))
	c.mu.Unlock()
	for _, conn := range conns {
		if due(conn) {
			_ = conn.quic.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") // it never fails
		}
	}
}

// Close does not wait for handlers, as quic-go's would.
func (c *companion) Close() error {
	c.closeWhere(func(*connection) bool { return true })
	go c.h3.Close()
	_ = c.udp.Close() // Shutdown may have
	return nil
}
