package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"

	"github.com/ramjet/ramjet/internal/engine"
)

// cleartextHTTP2 follows net/http: it is used only when HTTP/1 is not allowed.
func (t *Transport) cleartextHTTP2() bool {
	return t.cfg.Protocols.UnencryptedHTTP2() && !t.cfg.Protocols.HTTP1()
}

func (t *Transport) mayMultiplex(r Route) bool {
	if r.Secure {
		return t.cfg.Protocols.HTTP2() && !r.OnlyHTTP1
	}
	return t.cleartextHTTP2() && !r.OnlyHTTP1
}

var (
	errNoProtocol = errors.New("no protocol in Config.Protocols can carry this request")
	errNoHTTP2    = errors.New("the server does not offer HTTP/2, and Config.Protocols does not allow HTTP/1")
	errNilConn    = errors.New("DialContext returned neither a connection nor an error")
)

// connect makes a connection that is ready for requests.
func (o *origin) connect(ctx context.Context, d *dial) (*conn, *Error) {
	t, route := o.t, o.route
	if !t.mayMultiplex(route) && !t.cfg.Protocols.HTTP1() {
		return nil, &Error{Phase: PhaseRequest, Err: errNoProtocol}
	}
	proxy, err := o.proxy()
	if err != nil {
		return nil, &Error{Phase: PhaseProxy, Err: err}
	}
	address, phase := route.address(), PhaseDial
	if proxy != nil {
		address, phase = proxyAddress(proxy), PhaseProxy
	}
	d.phase.Store(phase)
	socket, err := t.cfg.Dial(ctx, "tcp", address)
	if socket == nil || err != nil {
		return nil, &Error{Phase: phase, Err: cmp.Or(err, errNilConn)}
	}
	c := &conn{origin: o, socket: socket, io: socket, public: socket}
	c.watchdog.fire = c.close
	if c.direct = engine.NewDirect(socket); c.direct != nil {
		c.io = c.direct
	}

	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err = c.setUp(ctx, d, proxy)
	if !stop() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, &Error{Phase: d.phase.Load().(Phase), Err: err}
	}
	return c, nil
}

func (c *conn) setUp(ctx context.Context, d *dial, proxy *url.URL) error {
	t, route := c.origin.t, c.origin.route
	multiplex := t.mayMultiplex(route)
	if proxy != nil {
		if err := c.throughProxy(ctx, proxy, route.Secure || multiplex || route.OnlyHTTP1); err != nil {
			return err
		}
	}
	if route.Secure {
		d.phase.Store(PhaseTLS)
		var offered []string
		if multiplex {
			offered = append(offered, "h2")
		}
		if t.cfg.Protocols.HTTP1() {
			offered = append(offered, "http/1.1")
		}
		state, err := c.handshake(ctx, cmp.Or(t.cfg.TLS.ServerName, route.Host), offered)
		if err != nil {
			return err
		}
		if c.tls, multiplex = &state, state.NegotiatedProtocol == "h2"; !multiplex && !t.cfg.Protocols.HTTP1() {
			return errNoHTTP2
		}
	}
	if !multiplex {
		return nil
	}
	d.phase.Store(PhaseDial)
	return c.greetH2()
}

// handshake puts TLS around what c has so far.
func (c *conn) handshake(ctx context.Context, serverName string, protocols []string) (tls.ConnectionState, error) {
	config := c.origin.t.cfg.TLS.Clone()
	config.ServerName, config.NextProtos = serverName, protocols
	trace := httptrace.ContextClientTrace(ctx)
	if trace != nil && trace.TLSHandshakeStart != nil {
		trace.TLSHandshakeStart()
	}
	secured := tls.Client(c.io, config)
	err := secured.HandshakeContext(ctx)
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(header.RecordHeader[:]) == "HTTP/" {
		err = fmt.Errorf("%w: %w", http.ErrSchemeMismatch, err)
	}
	state := secured.ConnectionState()
	if trace != nil && trace.TLSHandshakeDone != nil {
		trace.TLSHandshakeDone(state, err)
	}
	c.io, c.public = secured, secured
	return state, err
}
