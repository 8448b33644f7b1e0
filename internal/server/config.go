package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/message"
)

const (
	// defaultHeadTimeout bounds a head that has begun, and a TLS handshake,
	// when no read time-out is set.
	defaultHeadTimeout = 60 * time.Second

	// headSlack is allowed beyond MaxHeaderBytes, as in net/http.
	headSlack = 4096
)

// Config says how to serve one listener.
type Config struct {
	// HTTP holds every setting that net/http has. Handlers find it under
	// http.ServerContextKey. Its Handler is not nil.
	HTTP *http.Server

	// Native, if not nil, serves in place of HTTP.Handler.
	Native func(*exchange.Exchange)

	// TLS, if not nil, is put around every connection.
	TLS *tls.Config

	Logger             *slog.Logger
	MaxRequestsPerConn int

	// UseLoop asks for the event loop. With NeedLoop, not getting it is an error.
	UseLoop, NeedLoop bool

	// OwnListener says that the server has made the listener, so that no other process
	// has it, and that it has Go's
	// default socket options.
	OwnListener bool
}

// Protocols returns the protocols that s serves.
func Protocols(s *http.Server) http.Protocols {
	if s.Protocols != nil {
		return *s.Protocols
	}
	var p http.Protocols
	p.SetHTTP1(true)
	// As in net/http, either of these turns HTTP/2 off unless a function serves it.
	off := s.TLSNextProto != nil || slices.Contains(strings.Split(os.Getenv("GODEBUG"), ","), "http2server=0")
	p.SetHTTP2(!off || s.TLSNextProto["h2"] != nil)
	return p
}

// A service is a Config, worked out. A time-out of 0 or less is none.
type service struct {
	Config
	server    *Server
	ctx       context.Context
	protocols http.Protocols
	headLimit int
	h2        h2Settings
	altSvc    string

	firstByteTimeout time.Duration // from accepting a connection
	handshakeTimeout time.Duration
	headTimeout      time.Duration
	idleTimeout      time.Duration
}

type serviceKey struct{}

func newService(s *Server, cfg Config, base context.Context) *service {
	std := cfg.HTTP
	v := &service{Config: cfg, server: s, protocols: Protocols(std)}
	v.ctx = context.WithValue(context.WithValue(base, http.ServerContextKey, std), serviceKey{}, v)

	v.headLimit = http.DefaultMaxHeaderBytes + headSlack
	if std.MaxHeaderBytes > 0 {
		v.headLimit = min(std.MaxHeaderBytes, message.MaxHeadSize) + headSlack
	}
	v.h2 = newH2Settings(std.HTTP2, v.headLimit)
	v.idleTimeout = cmp.Or(std.IdleTimeout, std.ReadTimeout)
	v.firstByteTimeout = cmp.Or(std.ReadHeaderTimeout, std.ReadTimeout)
	v.headTimeout = cmp.Or(v.firstByteTimeout, defaultHeadTimeout)
	for _, d := range []time.Duration{v.headTimeout, std.ReadTimeout, std.WriteTimeout} {
		if d > 0 && (v.handshakeTimeout == 0 || d < v.handshakeTimeout) {
			v.handshakeTimeout = d
		}
	}
	return v
}

// Draining returns the channel of the server that ctx came from, or nil.
func Draining(ctx context.Context) <-chan struct{} {
	if v, ok := ctx.Value(serviceKey{}).(*service); ok {
		return v.server.Draining()
	}
	return nil
}
