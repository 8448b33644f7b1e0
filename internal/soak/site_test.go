package soak

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/internal/gateway"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// A site is, on one engine, an origin that stays up and a gateway to two upstreams that do not.
type site struct {
	impl      st.Impl
	doors     []door
	gateway   *gateway.Gateway
	upstreams [2]*upstream

	// restarts is odd while an upstream restarts.
	restarts atomic.Int64
}

// A door is an address at which a site takes requests.
type door struct {
	*st.Server
	proxied bool
}

func allProtocols() *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(true)
	p.SetHTTP2(true)
	p.SetUnencryptedHTTP2(true)
	return p
}

// engines returns the cleartext mode of each engine.
func engines() (modes []st.Mode) {
	for _, m := range st.Engines() {
		if !m.TLS {
			modes = append(modes, m)
		}
	}
	return modes
}

func engineOf(impl st.Impl) ramjet.Engine {
	if impl == st.EventLoop {
		return ramjet.EngineEventLoop
	}
	return ramjet.EnginePortable
}

// smallCache is full by the end of the warm-up.
func smallCache() *cache.Config { return &cache.Config{Store: cache.NewMemory(256 << 10)} }

func quickRetry() *retry.Config { return &retry.Config{BaseDelay: time.Millisecond} }

func newSite(t *testing.T, impl st.Impl) *site {
	s := &site{impl: impl}
	cfg := gateway.Config{Timeout: time.Minute, Cache: smallCache(), Retry: quickRetry(), Logger: newLogger(t)}
	for i, scheme := range []string{"http", "h2c"} {
		u := &upstream{t: t, impl: impl, socket: st.Listen(t).(*net.TCPListener)}
		u.start()
		t.Cleanup(func() { u.stop(false) })
		s.upstreams[i] = u
		cfg.Upstreams = append(cfg.Upstreams, &url.URL{Scheme: scheme, Host: u.socket.Addr().String()})
	}
	var err error
	if s.gateway, err = gateway.New(cfg); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.gateway.Close)
	configure := func(rs *ramjet.Server) { rs.Protocols, rs.Logger = allProtocols(), newLogger(t) }
	for _, m := range st.ModesOf(impl) {
		s.doors = append(s.doors,
			door{st.Start(t, m, newRouter(t.Errorf), configure), false},
			door{st.Start(t, m, s.gateway, configure), true})
	}
	return s
}

// restart takes an upstream down for a moment, abruptly or in good order.
func (s *site) restart(u *upstream, graceful bool) {
	s.restarts.Add(1)
	defer s.restarts.Add(1)
	u.stop(graceful)
	u.turnAway(100 * time.Millisecond)
	u.start()
}

// expectNoConnections checks, once the clients have gone, that the servers let go of their
// connections without being closed.
func (s *site) expectNoConnections(t *testing.T) {
	for _, d := range s.doors {
		st.Eventually(t, "a door's connections to close", func() bool { return d.Ramjet.Stats().OpenConnections == 0 })
	}
	s.gateway.Close()
	for _, u := range s.upstreams {
		st.Eventually(t, "an upstream's connections to close", func() bool { return u.server.Stats().OpenConnections == 0 })
	}
}

// An upstream is a series of servers on one socket. That stays open between them, so that
// no other program can come by its port.
type upstream struct {
	t      *testing.T
	impl   st.Impl
	socket *net.TCPListener
	server *ramjet.Server
	served chan error
}

// A lentListener's Close only ends Accept.
type lentListener struct{ *net.TCPListener }

func (l lentListener) Close() error { return l.SetDeadline(time.Unix(1, 0)) }

func (u *upstream) start() {
	_ = u.socket.SetDeadline(time.Time{}) // Serve reports a closed socket
	server := &ramjet.Server{Handler: newRouter(u.t.Errorf), Engine: engineOf(u.impl), Protocols: allProtocols(), Logger: newLogger(u.t)}
	served := make(chan error, 1)
	u.server, u.served = server, served
	go func() { served <- server.Serve(lentListener{u.socket}) }()
}

func (u *upstream) stop(graceful bool) {
	if graceful {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := u.server.Shutdown(ctx); err != nil {
			u.t.Errorf("shutting an upstream down: %v", err)
		}
	}
	_ = u.server.Close() // a lentListener's cannot fail
	if err := <-u.served; err != http.ErrServerClosed {
		u.t.Errorf("an upstream's Serve returned %v", err)
	}
}

// turnAway resets the connections that come within d.
func (u *upstream) turnAway(d time.Duration) {
	_ = u.socket.SetDeadline(time.Now().Add(d)) // on a closed socket Accept fails
	for {
		c, err := u.socket.Accept()
		if err != nil {
			return
		}
		reset(c)
	}
}

func reset(c net.Conn) {
	_ = c.(*net.TCPConn).SetLinger(0) // it may be closed already
	_ = c.Close()
}
