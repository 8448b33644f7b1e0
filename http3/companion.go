package http3

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/ramjet/ramjet/internal/layer"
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

	running   atomic.Int32
	idleSince atomic.Int64 // on the clock of sinceStart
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
	std := settings.HTTP
	c.h3 = http3.Server{
		Handler: c, TLSConfig: settings.TLS, ConnContext: c.track, MaxHeaderBytes: std.MaxHeaderBytes,
		// Left nil, this would allow 0-RTT. Without keep-alives, QUIC would end a
		// connection whose handlers have nothing to say for 30 seconds.
		QUICConfig:        cmp.Or(config, &quic.Config{KeepAlivePeriod: 15 * time.Second}),
		ReadHeaderTimeout: settings.HeadTimeout,
		IdleTimeout:       cmp.Or(std.IdleTimeout, std.ReadTimeout, defaultIdleTimeout),
	}
	return c
}

// defaultIdleTimeout ends a connection that keep-alives would otherwise hold for ever.
const defaultIdleTimeout = 2 * time.Minute

func (c *companion) track(ctx context.Context, q *quic.Conn) context.Context {
	conn := &connection{Context: ctx, values: c.Context, quic: q}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns[conn] = struct{}{}
	context.AfterFunc(q.Context(), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.conns, conn)
	})
	return conn
}

func (c *companion) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connectionKey{}).(*connection)
	conn.running.Add(1)
	c.Count(1, 0)
	defer func() {
		conn.idleSince.Store(sinceStart())
		conn.running.Add(-1)
		if p := recover(); p != nil {
			if c.Count(0, 1); p != http.ErrAbortHandler { //nolint:errorlint // as in net/http, only the value itself is silent
				c.Logger.Error("http: panic serving", "remote", r.RemoteAddr, "panic", p, "stack", string(debug.Stack()))
			}
			panic(http.ErrAbortHandler)
		}
	}()
	if !r.TLS.HandshakeComplete && !layer.IsSafe(r.Method) { // RFC 8470, 3
		select {
		case <-conn.quic.HandshakeComplete():
		case <-r.Context().Done():
			return
		}
	}
	// These fail only on a stream that has ended.
	if d := c.HTTP.ReadTimeout; d > 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(d))
	}
	if d := c.HTTP.WriteTimeout; d > 0 {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(d))
	}
	c.HTTP.Handler.ServeHTTP(w, r)
	if r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll() // nobody is left to tell
	}
}

func (c *companion) Serve() error { return c.h3.Serve(c.udp) }

// Clients are meant to close a connection after GOAWAY, but one that has vanished never will.
// So the server closes one whose handlers all ended quietTime ago, by when their responses
// have been delivered.
const (
	quietTime = 5 * time.Second
	sweepTime = 500 * time.Millisecond
)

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
				since := conn.idleSince.Load()
				return conn.running.Load() == 0 && (since == 0 || sinceStart()-since > int64(quietTime))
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
