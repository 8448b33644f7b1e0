package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/engine"
	"github.com/ramjet/ramjet/internal/exchange"
)

// A conn is what the server keeps of a connection for as long as it is open.
// It is the engine's Session. Whatever only a request needs is in h1Stream.
type conn struct {
	// With many connections each is cold when its turn comes, so what every
	// request touches comes first, close together.
	svc      *service
	engine   engine.Conn
	io       net.Conn // where the protocol's bytes are read and written
	counters *counterShard
	h2       atomic.Pointer[h2Conn] // set once the connection speaks HTTP/2

	// These belong to the holder of the turn.
	requests int
	opened   bool
	idle     bool // the last response is out, and no request has begun
	hijacked bool

	onLoop bool
	clock

	mu sync.Mutex
	watch

	public     net.Conn  // what hooks see
	tls        *tls.Conn // nil in cleartext
	prev, next *conn     // guarded by Server.mu

	// mustReset says that a clean close would make a cut response look whole.
	mustReset atomic.Bool

	describe sync.Once
	info     exchange.Conn

	// writeMu guards a stream's output, which Standby may flush.
	writeMu sync.Mutex
	holding *h1Stream // has responses waiting while a later handler runs
}

// Serve implements engine.Session.
func (c *conn) Serve() {
	if h := c.h2.Load(); h != nil {
		h.read()
		return
	}
	switch {
	case !c.opened && !c.open():
	case c.negotiatedH2():
		c.startH2(nil)
	default:
		c.serveH1()
	}
}

// Standby implements engine.Session.
func (c *conn) Standby() {
	if h := c.h2.Load(); h != nil {
		h.work()
	} else {
		c.flushHeld()
	}
}

// negotiatedH2 reports whether ALPN chose HTTP/2, and no TLSNextProto claims it.
func (c *conn) negotiatedH2() bool {
	return c.info.TLS != nil && c.info.TLS.NegotiatedProtocol == "h2" &&
		c.svc.protocols.HTTP2() && c.svc.HTTP.TLSNextProto["h2"] == nil
}

// open does what precedes the first request. It closes c if none can follow.
func (c *conn) open() (ok bool) {
	defer func() {
		if !ok {
			c.recovered(recover())
			c.close()
		}
	}()
	c.opened = true
	if !c.onLoop {
		c.startClock()
	}
	if c.tls != nil {
		if !c.handshake() {
			return false
		}
		if !c.negotiatedH2() && c.serveNextProto(c.info.TLS.NegotiatedProtocol) {
			return false
		}
		c.await(phaseNew, c.svc.firstByteTimeout)
	} else if secure, ok := c.public.(interface{ ConnectionState() tls.ConnectionState }); ok {
		c.info.TLS = new(secure.ConnectionState())
	}
	return c.svc.protocols.HTTP1() || c.negotiatedH2() || c.info.TLS == nil && c.svc.protocols.UnencryptedHTTP2()
}

func (c *conn) handshake() bool {
	_ = c.io.SetWriteDeadline(c.readDeadline()) // on a closed connection the handshake fails
	if err := c.tls.HandshakeContext(c.Conn().Context); err != nil {
		if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil && looksLikeHTTP(header.RecordHeader) {
			_, _ = io.WriteString(header.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
			c.linger(true)
			err = errors.New("client sent an HTTP request to an HTTPS server")
		}
		c.counters.errors.Add(1)
		c.svc.Logger.Warn("http: TLS handshake error", "remote", c.Conn().RemoteAddr, "error", err)
		return false
	}
	_ = c.io.SetWriteDeadline(time.Time{})
	c.info.TLS = new(c.tls.ConnectionState())
	return true
}

// looksLikeHTTP reports whether a TLS record's header could begin a request line.
func looksLikeHTTP(header [5]byte) bool {
	for _, b := range header[:3] {
		if b < 'A' || b > 'Z' {
			return false
		}
	}
	return true
}

// serveNextProto deals with an ALPN protocol other than HTTP/1, if this is one.
func (c *conn) serveNextProto(proto string) bool {
	if proto == "" || proto == "http/1.1" || proto == "http/1.0" {
		return false
	}
	if serve := c.svc.HTTP.TLSNextProto[proto]; serve != nil {
		c.await(phaseActive, 0)
		serve(c.svc.HTTP, c.tls, nextProtoHandler{c})
	}
	return true
}

// nextProtoHandler is the handler that a TLSNextProto function gets.
type nextProtoHandler struct{ c *conn }

// BaseContext is how x/net/http2 finds the connection's context.
func (h nextProtoHandler) BaseContext() context.Context { return h.c.Conn().Context }

func (h nextProtoHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info := h.c.Conn()
	if r.TLS == nil {
		r.TLS = info.TLS
	}
	if r.RemoteAddr == "" {
		r.RemoteAddr = info.RemoteAddr
	}
	if r.Body == nil {
		r.Body = http.NoBody
	}
	h.c.counters.requests.Add(1)
	h.c.svc.HTTP.Handler.ServeHTTP(w, r)
}

// Conn describes the connection. Native handlers often never ask.
func (c *conn) Conn() *exchange.Conn {
	c.describe.Do(func() {
		if addr := c.public.RemoteAddr(); addr != nil {
			c.info.RemoteAddr = addr.String()
		}
		c.info.Context = context.WithValue(c.info.Context, http.LocalAddrContextKey, c.public.LocalAddr())
		c.info.Logger = c.svc.Logger
	})
	return &c.info
}

// handle runs the handler.
func (c *conn) handle(e *exchange.Exchange) {
	c.counters.requests.Add(1)
	if c.svc.altSvc != "" {
		e.Response.Header.Add("Alt-Svc", c.svc.altSvc)
	}
	r := &e.Request
	switch {
	case r.KnownMethod == http.MethodOptions && r.View(r.Target) == "*" && !c.svc.HTTP.DisableGeneralOptionsHandler:
		// RFC 9110, 9.3.7: a ping, to which an empty 200 is the answer.
	case c.svc.Native != nil:
		c.svc.Native(e)
	default:
		c.svc.HTTP.Handler.ServeHTTP(e.HTTP())
	}
}

// recovered logs what recover returned, if that is a fault.
func (c *conn) recovered(value any) {
	if value != nil && value != http.ErrAbortHandler { //nolint:errorlint // as in net/http, only the value itself is silent
		c.svc.Logger.Error("http: panic serving", "remote", c.Conn().RemoteAddr, "panic", value, "stack", string(debug.Stack()))
	}
}

func (c *conn) report(state http.ConnState) {
	if hook := c.svc.HTTP.ConnState; hook != nil {
		hook(c.public, state)
	}
}

// lingerTime is how long a closing connection waits for its peer to stop sending.
const lingerTime = 500 * time.Millisecond

// linger ends the output and discards input until the peer closes too. Closing
// with input unread would reset the connection, and the peer could lose the end
// of the response (RFC 9112, 9.6). Where the output cannot be ended by itself, the
// peer may be waiting for the close, so that is put off only if input is expected.
func (c *conn) linger(expected bool) {
	if c.closeWrite() || expected {
		c.await(phaseActive, lingerTime)
		_, _ = io.Copy(io.Discard, struct{ io.Reader }{c.socket()}) // ends by EOF or by the deadline
	}
}

// closeWrite ends the output, if the connection allows that by itself.
func (c *conn) closeWrite() bool {
	notified := c.tls != nil && c.tls.CloseWrite() == nil
	half, ok := c.socket().(interface{ CloseWrite() error })
	return ok && half.CloseWrite() == nil || notified
}

// socket returns the connection beneath any TLS.
func (c *conn) socket() net.Conn {
	if c.tls != nil {
		return c.tls.NetConn()
	}
	return c.engine
}

// close is the end of a connection that was not hijacked, and is called once.
func (c *conn) close() {
	if c.mustReset.Load() {
		c.engine.Reset()
	}
	_ = c.io.Close()
	c.report(http.StateClosed)
	c.svc.server.remove(c)
}

// kill closes the socket from outside. The session notices and calls close.
func (c *conn) kill() {
	c.mu.Lock()
	released := c.phase() == phaseReleased
	c.killed = true
	c.mu.Unlock()
	if t := c.tenant(); t != nil {
		t.Kill()
	} else if !released {
		if c.mustReset.Load() {
			c.engine.Reset()
		}
		_ = c.socket().Close() // close_notify could block, and would announce a clean end
		c.Hangup(true)
	}
}
