package ramjet_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// listenAndServe starts a server by ListenAndServe or ListenAndServeTLS, and
// learns its address from BaseContext.
func listenAndServe(t *testing.T, m st.Mode, h http.Handler, addr string, reusePort bool) (*st.Server, error) {
	t.Helper()
	bound := make(chan net.Addr, 1)
	s := st.New(t, m, h, func(s *ramjet.Server) {
		s.Addr, s.ReusePort, s.TLSConfig = addr, reusePort, nil
		s.BaseContext = func(ln net.Listener) context.Context { bound <- ln.Addr(); return context.Background() }
	})
	serve := s.ListenAndServe
	if m.TLS {
		cert, key := st.CertFiles(t)
		serve = func() error { return s.ListenAndServeTLS(cert, key) }
	}
	select {
	case s.Addr = <-bound:
		return s, nil
	case err := <-s.Go(serve):
		return nil, err
	}
}

func TestServerListensAndServes(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s, err := listenAndServe(t, m, sayPath, "127.0.0.1:0", false)
		if err != nil {
			t.Fatal(err)
		}
		askPath(t, s.Dial(), "/")
		for _, addr := range []string{s.Addr.String(), "127.0.0.1:65536"} {
			if _, err := listenAndServe(t, m, sayPath, addr, false); !errors.As(err, new(*net.OpError)) {
				t.Errorf("listening on %s: got %v, want a *net.OpError", addr, err)
			}
		}
	})
}

func TestServerReusePortSharesAnAddress(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux spreads connections over the listeners")
	}
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		a, err := listenAndServe(t, m, sayPath, "127.0.0.1:0", true)
		if err != nil {
			t.Fatal(err)
		}
		b, err := listenAndServe(t, m, sayPath, a.Addr.String(), true)
		if err != nil {
			t.Fatal(err)
		}
		st.Eventually(t, "both servers to get a request", func() bool {
			askPath(t, a.Dial(), "/")
			return a.Ramjet.Stats().Requests > 0 && b.Ramjet.Stats().Requests > 0
		})
		_ = a.Close()
		askPath(t, b.Dial(), "/")
	})
}

func TestServerServesOtherAddressFamilies(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"tcp6", "unix"} {
		t.Run(network, func(t *testing.T) {
			st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
				addr := "[::1]:0"
				if network == "unix" {
					dir, err := os.MkdirTemp("", "") // t.TempDir is too long for a socket's name
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { _ = os.RemoveAll(dir) })
					addr = filepath.Join(dir, "s")
				}
				ln, err := net.Listen(network, addr)
				if err != nil {
					t.Skip(err)
				}
				s := st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					say(w, fmt.Sprintf("%s %T %[2]v", r.RemoteAddr, r.Context().Value(http.LocalAddrContextKey)))
				}))
				s.Start(ln)
				c := s.Dial()
				for range 2 {
					c.Send(st.Get("/"))
					c.Expect(200, fmt.Sprintf("%v %T %[2]v", c.LocalAddr(), ln.Addr()))
				}
				_ = s.Close()
				if _, err := os.Stat(addr); err == nil {
					t.Error("Close left the socket file behind")
				}
			})
		})
	}
}

func TestServerOutlivesOneOfItsListeners(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s := st.New(t, m, sayPath)
		first := st.Listen(t)
		servedFirst := s.Start(first)
		old := s.Dial()
		askPath(t, old, "/")
		_ = first.Close()
		expectResult(t, servedFirst, "Serve on a closed listener", net.ErrClosed)
		askPath(t, old, "/")

		var served []<-chan error
		for range 2 {
			served = append(served, s.Start(st.Listen(t)))
			askPath(t, s.Dial(), "/")
		}
		_ = s.Close()
		old.ExpectClosed()
		for _, result := range served {
			expectResult(t, result, "Serve", http.ErrServerClosed)
		}
	})
}

// acceptFunc is a listener with another Accept.
type acceptFunc struct {
	net.Listener
	accept func() (net.Conn, error)
}

func (l acceptFunc) Accept() (net.Conn, error) { return l.accept() }

func wrapConns(ln net.Listener, wrap func(*net.TCPConn) net.Conn) net.Listener {
	return acceptFunc{ln, func() (net.Conn, error) {
		c, err := ln.Accept()
		if err != nil {
			return nil, err
		}
		return wrap(c.(*net.TCPConn)), nil
	}}
}

// meteredConn has the methods of *net.TCPConn, so a server could reach around it.
type meteredConn struct {
	*net.TCPConn
	read, closes *atomic.Int64
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p[:min(len(p), 1)])
	c.read.Add(int64(n))
	return n, err
}

func (c meteredConn) Close() error { c.closes.Add(1); return c.TCPConn.Close() }

func TestServerGoesThroughAWrappedConnection(t *testing.T) {
	t.Parallel()
	st.Run(t, st.ModesOf(st.NetHTTP, st.Auto, st.Portable), func(t *testing.T, m st.Mode) {
		var read, closes atomic.Int64
		s := st.New(t, m, sayPath)
		s.Start(wrapConns(st.Listen(t), func(c *net.TCPConn) net.Conn { return meteredConn{c, &read, &closes} }))
		c := s.Dial()
		askPath(t, c, "/")
		if read.Load() < int64(len(st.Get("/"))) {
			t.Errorf("only %d bytes passed through the wrapper", read.Load())
		}
		c.Hangup()
		st.Eventually(t, "the wrapper to be closed", func() bool { return closes.Load() > 0 })
	})
}

// proxiedConn learns its peer's address late, as under the PROXY protocol.
type proxiedConn struct {
	net.Conn
	wait func()
}

func (c proxiedConn) RemoteAddr() net.Addr {
	c.wait()
	return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 7}
}

func TestServerAcceptsWhileARemoteAddrBlocks(t *testing.T) {
	t.Parallel()
	st.Run(t, st.ModesOf(st.NetHTTP, st.Auto, st.Portable), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { say(w, r.RemoteAddr) }))
		var accepted atomic.Int64
		s.Start(wrapConns(st.Listen(t), func(c *net.TCPConn) net.Conn {
			if accepted.Add(1) == 1 {
				return proxiedConn{c, gate.Hold}
			}
			return proxiedConn{c, func() {}}
		}))
		st.Dial(t, s.Addr, nil).Send(st.Get("/"))
		c := s.Dial()
		c.Send(st.Get("/"))
		c.Expect(200, "192.0.2.1:7")
	})
}

type temporaryError struct{}

func (temporaryError) Error() string   { return "try again" }
func (temporaryError) Temporary() bool { return true }
func (temporaryError) Timeout() bool   { return false }

func TestServerRetriesOnlyTemporaryAcceptErrors(t *testing.T) {
	t.Parallel()
	st.Run(t, st.ModesOf(st.NetHTTP, st.Auto, st.Portable), func(t *testing.T, m st.Mode) {
		ln, fatal := st.Listen(t), errors.New("broken listener")
		gate := st.NewGate(t)
		var calls atomic.Int64
		s := st.New(t, m, sayPath)
		served := s.Start(acceptFunc{ln, func() (net.Conn, error) {
			switch calls.Add(1) {
			case 1, 2:
				return nil, temporaryError{}
			case 3:
				return ln.Accept()
			}
			gate.Hold()
			return nil, fatal
		}})
		askPath(t, s.Dial(), "/")
		s.Log.Await(t, "try again")
		gate.Open()
		expectResult(t, served, "Serve", fatal)
	})
}

func TestServerEventLoopIsAnErrorWhereUnsupported(t *testing.T) {
	if runtime.GOOS == "linux" {
		t.Skip("Linux has the event loop")
	}
	s := st.New(t, st.Mode{Impl: st.EventLoop}, sayPath)
	if err := st.Receive(t, s.Start(st.Listen(t)), "Serve to return"); err == nil {
		t.Error("Serve returned nil")
	}
}
