package ramjet_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func startShutdown(t testing.TB, s *st.Server) <-chan error {
	result := make(chan error, 1)
	go func() { result <- s.Shutdown(t.Context()) }()
	return result
}

func expectResult(t *testing.T, result <-chan error, what string, want error) {
	t.Helper()
	if err := st.Receive(t, result, what+" to return"); !errors.Is(err, want) {
		t.Fatalf("%s returned %v, want %v", what, err, want)
	}
}

func expectLastResponse(t *testing.T, c *st.Conn, body string) {
	t.Helper()
	if res := c.Expect(200, body); res.Header.Get("Connection") != "close" {
		t.Errorf("want Connection: close, got\n%v", res)
	}
	c.ExpectClosed()
}

func TestServerShutdownDrains(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			holdAt(gate)(w, r)
			if _, err := io.Copy(w, r.Body); err != nil || r.Context().Err() != nil {
				t.Errorf("body: %v, context: %v", err, r.Context().Err())
			}
		}))
		ln := st.Listen(t)
		served := s.Start(ln)
		idle, busy, uploading := s.Dial(), s.Dial(), s.Dial()
		askPath(t, idle, "/")
		busy.Send(st.Get("/hold"))
		uploading.Send(st.Head("POST", "/hold", "Content-Length: 4") + "bo")
		gate.Await(2)

		done := startShutdown(t, s)
		expectResult(t, served, "Serve", http.ErrServerClosed)
		idle.ExpectClosed()
		if err := ln.Close(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("the listener was left open: %v", err)
		}
		gate.Open()
		expectLastResponse(t, busy, "/hold")
		select {
		case err := <-done:
			t.Fatalf("Shutdown returned %v with a request in flight", err)
		default:
		}
		uploading.Send("dy")
		expectLastResponse(t, uploading, "/holdbody")
		busy.Hangup()
		uploading.Hangup()
		expectResult(t, done, "Shutdown", nil)
	})
}

func TestServerShutdownFinishesAResponseUnderWay(t *testing.T) {
	t.Parallel()
	large := st.Payload(8 << 20)
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s := st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, large) }))
		served := s.Start(st.Listen(t))
		c := s.Dial()
		c.Send(st.Get("/"))
		_, _ = c.Reader.Peek(1)
		done := startShutdown(t, s)
		expectResult(t, served, "Serve", http.ErrServerClosed)
		c.Expect(200, large)
		c.ExpectClosed()
		c.Hangup()
		expectResult(t, done, "Shutdown", nil)
	})
}

func TestServerShutdownGivesUpWithItsContext(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := st.Start(t, m, holdAt(gate))
		c := s.Dial()
		c.Send(st.Get("/hold"))
		gate.Await(1)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		if err := s.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Shutdown returned %v", err)
		}
		gate.Open()
		expectLastResponse(t, c, "/hold")
		c.Hangup()
		expectResult(t, startShutdown(t, s), "a second Shutdown", nil)
	})
}

func TestServerShutdownAnswersEveryRequestItHandles(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		var handled, answered atomic.Int64
		s := st.Start(t, m, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handled.Add(1) }))
		var clients sync.WaitGroup
		for range 8 {
			c := s.Dial()
			c.Send(st.Get("/"))
			c.Expect(200, "")
			answered.Add(1)
			clients.Go(func() {
				defer c.Hangup()
				for {
					say(c, st.Get("/"))
					if _, err := st.ReadResponse(c.Reader, "GET"); err != nil {
						return
					}
					answered.Add(1)
				}
			})
		}
		st.Eventually(t, "traffic", func() bool { return answered.Load() > 200 })
		expectResult(t, startShutdown(t, s), "Shutdown", nil)
		atShutdown := handled.Load()
		clients.Wait()
		if handled.Load() != atShutdown || answered.Load() != atShutdown {
			t.Errorf("%d handled when Shutdown returned, %d in all, %d answered", atShutdown, handled.Load(), answered.Load())
		}
	})
}

func TestServerCloseCutsEveryConnection(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		started, ended := make(chan struct{}, 2), make(chan struct{}, 2)
		s := st.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/watch" {
				started <- struct{}{}
				_, _ = io.ReadAll(r.Body)
				<-r.Context().Done()
				ended <- struct{}{}
				panic(http.ErrAbortHandler)
			}
			holdAt(gate)(w, r)
		}))
		served := s.Start(st.Listen(t))
		var conns []*st.Conn
		for _, request := range []string{"", "GET / HT", st.Get("/hold"), st.Get("/watch"), st.Head("POST", "/watch", "Content-Length: 1")} {
			c := s.Dial()
			askPath(t, c, "/")
			c.Send(request)
			conns = append(conns, c)
		}
		conns = append(conns, st.Dial(t, s.Addr, nil)) // has sent nothing, not even a handshake
		askPath(t, s.Dial(), "/")
		gate.Await(1)
		st.Receive(t, started, "a handler")
		st.Receive(t, started, "a handler")

		closed := make(chan error, 1)
		go func() { closed <- s.Close() }()
		expectResult(t, closed, "Close", nil) // although a handler is still held
		expectResult(t, served, "Serve", http.ErrServerClosed)
		for _, c := range conns {
			c.ExpectClosed()
		}
		st.Receive(t, ended, "a context to end")
		st.Receive(t, ended, "a context to end")
	})
}

func TestServerCanBeClosedByItsHandler(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		closed := make(chan error, 1)
		var s *st.Server
		s = st.New(t, m, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { closed <- s.Close() }))
		s.Start(st.Listen(t))
		c := s.Dial()
		c.Send(st.Get("/"))
		expectResult(t, closed, "Close", nil)
		c.ExpectClosed()
	})
}

func TestServerStaysClosed(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		for _, stop := range []func(*st.Server) error{(*st.Server).Close, func(s *st.Server) error { return s.Shutdown(t.Context()) }} {
			s := st.New(t, m, sayPath, func(s *ramjet.Server) { s.Addr = "127.0.0.1:0" })
			if err := errors.Join(stop(s), stop(s)); err != nil {
				t.Fatalf("stopping an unused server twice: %v", err)
			}
			ln := st.Listen(t)
			expectResult(t, s.Start(ln), "Serve", http.ErrServerClosed)
			if err := ln.Close(); !errors.Is(err, net.ErrClosed) {
				t.Errorf("the listener was left open: %v", err)
			}
			expectResult(t, s.Go(s.ListenAndServe), "ListenAndServe", http.ErrServerClosed)
			expectResult(t, s.Go(func() error { return s.ListenAndServeTLS("", "") }), "ListenAndServeTLS", http.ErrServerClosed)
		}
	})
}

func TestServerCloseRacesWithServe(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		for i := range 20 {
			s := st.New(t, m, sayPath)
			ln := st.Listen(t)
			c := st.Dial(t, ln.Addr(), nil)
			served := s.Start(ln)
			time.Sleep(time.Duration(i) * 20 * time.Microsecond)
			_ = s.Close()
			expectResult(t, served, "Serve", http.ErrServerClosed)
			c.ExpectClosed()
		}
	})
}

func TestServerRunsShutdownHooksWithoutWaiting(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := st.Start(t, m, sayPath)
		s.RegisterOnShutdown(gate.Hold)
		s.RegisterOnShutdown(gate.Hold)
		expectResult(t, startShutdown(t, s), "Shutdown", nil)
		gate.Await(2)

		s = st.Start(t, m, sayPath)
		s.RegisterOnShutdown(func() { t.Error("Close ran a shutdown hook") })
		_ = s.Close()
	})
}

func TestDrainingClosesWhenItsOwnServerShutsDown(t *testing.T) {
	t.Parallel()
	select {
	case <-ramjet.Draining(t.Context()):
		t.Error("a context from no server is draining")
	default:
	}
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		channels := make(chan (<-chan struct{}), 1)
		stream := func() (*st.Server, *st.Conn, <-chan struct{}) {
			s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				draining := ramjet.Draining(context.WithoutCancel(r.Context()))
				channels <- draining
				select {
				case <-draining:
					say(w, "draining")
				case <-r.Context().Done():
				}
			}))
			c := s.Dial()
			c.Send(st.Get("/"))
			return s, c, st.Receive(t, channels, "the handler")
		}
		s, c, _ := stream()
		_, _, other := stream()
		done := startShutdown(t, s)
		expectLastResponse(t, c, "draining")
		c.Hangup()
		expectResult(t, done, "Shutdown", nil)
		select {
		case <-other:
			t.Error("another server is draining")
		default:
		}
	})
}

func TestServerSetKeepAlivesEnabled(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := st.Start(t, m, holdAt(gate))
		idle, busy := s.Dial(), s.Dial()
		askPath(t, idle, "/")
		busy.Send(st.Get("/hold"))
		gate.Await(1)

		s.SetKeepAlivesEnabled(false)
		idle.ExpectClosed()
		gate.Open()
		expectLastResponse(t, busy, "/hold")
		c := s.Dial()
		c.Send(st.Get("/"))
		expectLastResponse(t, c, "/")

		s.SetKeepAlivesEnabled(true)
		c = s.Dial()
		askPath(t, c, "/one")
		askPath(t, c, "/two")
	})
}

func TestServerCapsRequestsPerConnection(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.MaxRequestsPerConn = 3 })
		for range 2 {
			c := s.Dial()
			if res := askPath(t, c, "/1"); res.Header.Get("Connection") != "" {
				t.Errorf("got\n%v", res)
			}
			c.Send(st.Get("/2") + st.Get("/3") + st.Get("/4"))
			c.Expect(200, "/2")
			expectLastResponse(t, c, "/3")
		}
		if got := s.Ramjet.Stats().Requests; got != 6 {
			t.Errorf("%d requests were handled, want 6", got)
		}
	})
}
