package ramjet

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/ramjet/ramjet/internal/engine"
	"github.com/ramjet/ramjet/internal/server"
)

// An Engine decides which goroutine serves a connection. Handlers behave the
// same on each.
type Engine int

const (
	// EngineAuto is the event loop where there is one. It is the portable
	// engine if ConnState or ConnContext is set, since such hooks often assert
	// that a connection is a *net.TCPConn.
	EngineAuto Engine = iota

	// EngineEventLoop serves plain TCP and Unix sockets from epoll loops, so
	// that an idle connection has no goroutine and no buffer. Connections that a
	// listener has wrapped still get the portable engine. It is an error on
	// systems other than Linux.
	EngineEventLoop

	// EnginePortable gives each connection a goroutine.
	EnginePortable
)

// A Server serves HTTP. It has the fields and methods of [http.Server], with the
// meanings documented there, and a few more. Its zero value is ready to use.
//
// Fields are read when serving starts and must not change afterwards. The methods
// are safe for concurrent use. A Server must not be copied.
type Server struct {
	Addr                         string       // for ListenAndServe; empty means ":http"
	Handler                      http.Handler // nil means http.DefaultServeMux
	DisableGeneralOptionsHandler bool
	TLSConfig                    *tls.Config

	ReadTimeout time.Duration

	// If ReadHeaderTimeout and ReadTimeout are both zero, a request head that
	// has begun, and a TLS handshake, must still finish in 60 seconds. A
	// negative value lifts that limit.
	ReadHeaderTimeout time.Duration

	WriteTimeout   time.Duration
	IdleTimeout    time.Duration
	MaxHeaderBytes int

	// The *http.Server given to these functions, and found under
	// http.ServerContextKey, is a copy of the settings that serves nothing.
	TLSNextProto map[string]func(*http.Server, *tls.Conn, http.Handler)

	ConnState   func(net.Conn, http.ConnState)
	ErrorLog    *log.Logger
	BaseContext func(net.Listener) context.Context
	ConnContext func(ctx context.Context, c net.Conn) context.Context
	HTTP2       *http.HTTP2Config
	Protocols   *http.Protocols

	// Engine chooses how connections are scheduled.
	Engine Engine

	// Logger gets the server's errors. If it is nil they go to ErrorLog, or
	// failing that to slog's default logger.
	Logger *slog.Logger

	// MaxRequestsPerConn, if positive, closes a connection after that many
	// requests. The last response says so.
	MaxRequestsPerConn int

	// ReusePort makes ListenAndServe and ListenAndServeTLS set SO_REUSEPORT, so
	// that several processes can listen on one port.
	ReusePort bool

	core server.Server
}

// Stats are a server's counts since it was made.
type Stats struct {
	Connections     uint64 // accepted
	OpenConnections uint64 // neither closed nor hijacked, but with package websocket's
	Requests        uint64 // handed to a handler

	// Errors counts malformed requests, failed TLS handshakes, panics, aborted
	// responses and responses with a status of 500 or more.
	Errors uint64
}

// Stats returns the current counts, at a cost that does not grow with load.
func (s *Server) Stats() Stats { return Stats(s.core.Stats()) }

// ListenAndServe listens on the TCP address s.Addr and serves it. It always
// returns an error: [http.ErrServerClosed] after Shutdown or Close.
func (s *Server) ListenAndServe() error {
	return s.listenAndServe(cmp.Or(s.Addr, ":http"), nil)
}

// ListenAndServeTLS is ListenAndServe with TLS. The files may be empty if
// s.TLSConfig has a certificate.
func (s *Server) ListenAndServeTLS(certFile, keyFile string) error {
	if s.core.Stopping() {
		return http.ErrServerClosed
	}
	config, err := s.tlsConfig(certFile, keyFile)
	if err != nil {
		return err
	}
	return s.listenAndServe(cmp.Or(s.Addr, ":https"), config)
}

// Serve serves the connections of l, and closes l before it returns. It always
// returns an error: [http.ErrServerClosed] after Shutdown or Close.
func (s *Server) Serve(l net.Listener) error { return s.serve(l, nil, false) }

// ServeTLS is Serve with TLS. The files may be empty if s.TLSConfig has a
// certificate. Unlike Serve with a TLS listener, it can use the event loop.
func (s *Server) ServeTLS(l net.Listener, certFile, keyFile string) error {
	config, err := s.tlsConfig(certFile, keyFile)
	if err != nil {
		return err
	}
	return s.serve(l, config, false)
}

// Shutdown closes the listeners and idle connections, and waits until the other
// connections have finished their requests or ctx is done. Those of package
// websocket are told to close, and waited for; other hijacked connections are not.
func (s *Server) Shutdown(ctx context.Context) error { return s.core.Shutdown(ctx) }

// Close closes the listeners, and at once all connections that Shutdown would wait for.
func (s *Server) Close() error { return s.core.Close() }

// RegisterOnShutdown adds a function that Shutdown starts on a goroutine.
func (s *Server) RegisterOnShutdown(f func()) { s.core.RegisterOnShutdown(f) }

// SetKeepAlivesEnabled turns the reuse of connections on, the default, or off.
func (s *Server) SetKeepAlivesEnabled(v bool) { s.core.SetKeepAlivesEnabled(v) }

// Draining returns a channel that is closed when the Server that ctx came from
// begins to shut down or close. Shutdown does not cancel requests, so a handler
// that streams without end should watch this. For a context from anywhere else
// the channel is nil, and so never ready.
func Draining(ctx context.Context) <-chan struct{} { return server.Draining(ctx) }

func (s *Server) listenAndServe(addr string, config *tls.Config) error {
	if s.core.Stopping() {
		return http.ErrServerClosed
	}
	var lc net.ListenConfig
	if s.ReusePort {
		lc.Control = engine.ReusePort
	}
	l, err := lc.Listen(context.Background(), "tcp", addr)
	if err != nil {
		return err
	}
	return s.serve(l, config, true)
}

func (s *Server) serve(l net.Listener, config *tls.Config, ownListener bool) error {
	cfg := server.Config{
		HTTP:               s.shadow(),
		TLS:                config,
		Logger:             s.Logger,
		MaxRequestsPerConn: s.MaxRequestsPerConn,
		OwnListener:        ownListener,
	}
	switch s.Engine {
	case EngineAuto:
		cfg.UseLoop = s.ConnState == nil && s.ConnContext == nil
	case EngineEventLoop:
		cfg.UseLoop, cfg.NeedLoop = true, true
	case EnginePortable:
	default:
		_ = l.Close()
		return fmt.Errorf("ramjet: unknown Server.Engine %d", s.Engine)
	}
	if cfg.Logger == nil {
		cfg.Logger = server.NewLogger(s.ErrorLog)
	}
	if r, ok := s.Handler.(*Router); ok {
		cfg.Native = r.table.serveNative
	}
	return s.core.Serve(l, cfg)
}

// shadow returns the settings as an *http.Server. Code that runs in handlers
// looks for one: without it httputil.ReverseProxy passes a cut body off as whole.
func (s *Server) shadow() *http.Server {
	std := &http.Server{
		Addr:                         s.Addr,
		Handler:                      s.Handler,
		DisableGeneralOptionsHandler: s.DisableGeneralOptionsHandler,
		TLSConfig:                    s.TLSConfig,
		ReadTimeout:                  s.ReadTimeout,
		ReadHeaderTimeout:            s.ReadHeaderTimeout,
		WriteTimeout:                 s.WriteTimeout,
		IdleTimeout:                  s.IdleTimeout,
		MaxHeaderBytes:               s.MaxHeaderBytes,
		TLSNextProto:                 s.TLSNextProto,
		ConnState:                    s.ConnState,
		ErrorLog:                     s.ErrorLog,
		BaseContext:                  s.BaseContext,
		ConnContext:                  s.ConnContext,
		HTTP2:                        s.HTTP2,
		Protocols:                    s.Protocols,
	}
	if std.Handler == nil {
		std.Handler = http.DefaultServeMux
	}
	if s.Logger != nil {
		std.ErrorLog = slog.NewLogLogger(s.Logger.Handler(), slog.LevelError)
	}
	return std
}

// tlsConfig returns s.TLSConfig with the certificate, and with ALPN offering just
// the versions of HTTP that are served.
func (s *Server) tlsConfig(certFile, keyFile string) (*tls.Config, error) {
	config := s.TLSConfig.Clone()
	if config == nil {
		config = &tls.Config{}
	}
	protocols := server.Protocols(s.shadow())
	config.NextProtos = offer(slices.Clone(config.NextProtos), "h2", protocols.HTTP2())
	config.NextProtos = offer(config.NextProtos, "http/1.1", protocols.HTTP1())

	if certFile != "" || keyFile != "" ||
		len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func offer(protos []string, name string, served bool) []string {
	switch {
	case !served:
		return slices.DeleteFunc(protos, func(p string) bool { return p == name })
	case !slices.Contains(protos, name):
		return append(protos, name)
	}
	return protos
}
