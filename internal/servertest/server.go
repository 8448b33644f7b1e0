// Package servertest runs one test body against net/http and against each of
// Ramjet's engines, in cleartext and over TLS, with HTTP/1.1, HTTP/2 or HTTP/3.
//
// Servers listen on the loopback interface and stop when their test ends. A
// Ramjet server that leaves a goroutine or a connection behind fails the test.
package servertest

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/ramjet/ramjet"
)

// Impl names a server implementation.
type Impl string

// The implementations. NetHTTP is the oracle for the others.
const (
	NetHTTP   Impl = "nethttp"
	EventLoop Impl = "eventloop"
	Portable  Impl = "portable"
	Auto      Impl = "auto" // whichever engine Ramjet picks; not listed by Modes
)

// Mode is one way of serving a handler and of reaching it.
type Mode struct {
	Impl Impl
	TLS  bool
	H2   bool // by ALPN with TLS, else by prior knowledge
	H3   bool // beside the other two; needs TLS, and Ramjet
}

func (m Mode) String() string {
	name := string(m.Impl)
	if m.H2 {
		name += "-h2"
	}
	if m.H3 {
		name += "-h3"
	}
	if m.TLS {
		name += "-tls"
	}
	return name
}

// Oracle returns the mode in which net/http speaks the same protocol as m, or HTTP/2
// in place of HTTP/3.
func (m Mode) Oracle() Mode {
	m.Impl, m.H2, m.H3 = NetHTTP, m.H2 || m.H3, false
	return m
}

// ModesOf returns the cleartext and TLS modes of each implementation that this
// platform has.
func ModesOf(impls ...Impl) []Mode {
	var modes []Mode
	for _, impl := range impls {
		if impl != EventLoop || runtime.GOOS == "linux" {
			modes = append(modes, Mode{Impl: impl}, Mode{Impl: impl, TLS: true})
		}
	}
	return modes
}

// Modes returns the modes of net/http and of Ramjet's engines.
func Modes() []Mode { return ModesOf(NetHTTP, EventLoop, Portable) }

// Engines returns the modes of Ramjet's engines.
func Engines() []Mode { return ModesOf(EventLoop, Portable) }

// H2 returns the HTTP/2 counterparts of modes.
func H2(modes []Mode) []Mode {
	modes = slices.Clone(modes)
	for i := range modes {
		modes[i].H2 = true
	}
	return modes
}

// WithH2 returns modes and their HTTP/2 counterparts.
func WithH2(modes []Mode) []Mode { return slices.Concat(modes, H2(modes)) }

// Run runs f as a subtest in each mode and waits for them. They all run at
// once, whatever -parallel says, since most spend their time waiting; f must
// not call t.Parallel.
func Run(t *testing.T, modes []Mode, f func(*testing.T, Mode)) {
	t.Helper()
	var wg sync.WaitGroup
	for _, m := range modes {
		wg.Go(func() { t.Run(m.String(), func(t *testing.T) { f(t, m) }) })
	}
	wg.Wait()
}

// Methods is what http.Server and ramjet.Server have in common.
type Methods interface {
	Serve(net.Listener) error
	ServeTLS(ln net.Listener, certFile, keyFile string) error
	ListenAndServe() error
	ListenAndServeTLS(certFile, keyFile string) error
	Shutdown(context.Context) error
	Close() error
	RegisterOnShutdown(func())
	SetKeepAlivesEnabled(bool)
}

// Server is a server under test.
type Server struct {
	Methods
	Mode   Mode
	Ramjet *ramjet.Server // nil under net/http
	Addr   net.Addr       // set by Start
	Log    *Log           // receives ErrorLog, unless that was replaced

	t       testing.TB
	label   string
	serving sync.WaitGroup
}

// New returns a server for h that is not yet serving. The configure functions
// may set any field; under net/http those that http.Server has are copied to it.
func New(t testing.TB, m Mode, h http.Handler, configure ...func(*ramjet.Server)) *Server {
	t.Helper()
	s := &Server{Mode: m, Log: new(Log), t: t, label: newLabel()}
	rs := &ramjet.Server{Handler: h, ErrorLog: log.New(s.Log, "", 0)}
	switch m.Impl {
	case EventLoop:
		rs.Engine = ramjet.EngineEventLoop
	case Portable:
		rs.Engine = ramjet.EnginePortable
	case NetHTTP, Auto:
	}
	if m.TLS {
		rs.TLSConfig = ServerTLS()
	} else if m.H2 {
		rs.Protocols = new(http.Protocols)
		rs.Protocols.SetHTTP1(true)
		rs.Protocols.SetUnencryptedHTTP2(true)
	}
	for _, f := range configure {
		if f != nil {
			f(rs)
		}
	}
	if m.Impl == NetHTTP {
		s.Methods = standard(rs)
	} else {
		s.Methods, s.Ramjet = rs, rs
	}
	t.Cleanup(s.stop)
	return s
}

// Start returns a server for h that is serving on a free port of 127.0.0.1.
func Start(t testing.TB, m Mode, h http.Handler, configure ...func(*ramjet.Server)) *Server {
	t.Helper()
	if m.H3 {
		return startH3(t, m, h, configure)
	}
	ln := Listen(t) // first, so that clean-up leaves closing it to the server
	s := New(t, m, h, configure...)
	s.Start(ln)
	return s
}

// Listen returns a listener on a free port of 127.0.0.1.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("listen: %v", err)
	}
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

// Start calls Serve or ServeTLS, as the mode says, and points Dial and URL at
// ln. The channel receives the call's result.
func (s *Server) Start(ln net.Listener) <-chan error {
	s.Addr = ln.Addr()
	return s.Go(func() error {
		if s.Mode.TLS {
			return s.ServeTLS(ln, "", "")
		}
		return s.Serve(ln)
	})
}

// Go runs serve on a goroutine that counts as the server's in the leak check,
// as do all that it starts. The channel receives its result.
func (s *Server) Go(serve func() error) <-chan error {
	result := make(chan error, 1)
	s.serving.Go(func() {
		labelGoroutine(s.label)
		err := serve()
		if !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			log.New(s.Log, "", 0).Printf("servertest: serving ended: %v", err)
		}
		result <- err
	})
	return result
}

// URL returns the address of path on the server.
func (s *Server) URL(path string) string {
	if s.Mode.TLS {
		return "https://" + s.Addr.String() + path
	}
	return "http://" + s.Addr.String() + path
}

// Client returns a client of its own pool that trusts the server's certificate
// and speaks the mode's protocol.
func (s *Server) Client() *http.Client {
	if s.Mode.H3 {
		return &http.Client{Transport: H3Transport(s.t), Timeout: Patience}
	}
	tr := &http.Transport{TLSClientConfig: ClientTLS(), MaxIdleConnsPerHost: 64}
	if s.Mode.H2 {
		tr.TLSClientConfig, tr.Protocols = H2TLS(), new(http.Protocols)
		tr.Protocols.SetHTTP2(true)
		tr.Protocols.SetUnencryptedHTTP2(true)
	}
	s.t.Cleanup(tr.CloseIdleConnections)
	return &http.Client{Transport: tr, Timeout: Patience}
}

// Dial connects to the server, and shakes hands if the mode has TLS.
func (s *Server) Dial() *Conn {
	s.t.Helper()
	var config *tls.Config
	if s.Mode.TLS && s.Mode.H2 {
		config = H2TLS()
	} else if s.Mode.TLS {
		config = ClientTLS()
	}
	return Dial(s.t, s.Addr, config)
}

func (s *Server) stop() {
	s.t.Helper()
	stopped := make(chan struct{})
	go func() {
		_ = s.Close() // fails if the test closed the listener itself
		s.serving.Wait()
		close(stopped)
	}()
	if s.t.Failed() && s.Log.String() != "" {
		s.t.Logf("log of the %v server:\n%s", s.Mode, s.Log)
	}
	Receive(s.t, stopped, "Close and Serve to return")
	if s.Ramjet == nil {
		return
	}
	var stacks string
	if !poll(func() bool { stacks = labelledStacks(s.label); return stacks == "" }) {
		s.t.Errorf("%v: goroutines left after Close:\n%s", s.Mode, stacks)
	}
	if !poll(func() bool { return s.Ramjet.Stats().OpenConnections == 0 }) {
		s.t.Errorf("%v: connections left after Close: %+v", s.Mode, s.Ramjet.Stats())
	}
}

// standard returns the http.Server that has the same settings as rs.
func standard(rs *ramjet.Server) *http.Server {
	hs := new(http.Server)
	from := reflect.ValueOf(rs).Elem()
	for field, to := range reflect.ValueOf(hs).Elem().Fields() {
		if v := from.FieldByName(field.Name); field.IsExported() && v.IsValid() {
			to.Set(v)
		}
	}
	return hs
}
