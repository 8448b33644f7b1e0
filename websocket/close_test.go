package websocket_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

func TestPeerCloses(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := newSite(t, m, nil)
		for _, want := range []websocket.CloseError{{Code: 4000, Reason: "adiós"}, {Code: websocket.StatusNoStatusRcvd}} {
			conn, p := s.scripted()
			p.Send(frame(ws.Text, "last words") + closeFrame(int(want.Code), want.Reason))
			expectMessage(t, conn, text, "last words")
			_, _, err := conn.Read(patient(t))
			if got, ok := errors.AsType[*websocket.CloseError](err); !ok || *got != want || !errors.Is(err, net.ErrClosed) {
				t.Errorf("got %v, want %v", err, &want)
			}
			p.expectClose(int(want.Code))
			p.ExpectClosed()
			expectStatus(t, conn.Write(patient(t), text, nil), want.Code)
			expectStatus(t, conn.Ping(patient(t)), want.Code)
			must(t, conn.Close(websocket.StatusNormalClosure, ""))
		}
	})
}

func TestCloseWaitsForThePeer(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, nil).scripted()
		closed := async(func() error { return conn.Close(4000, "bye") })
		p.expect(ws.Close, "\x0f\xa0bye")
		expectStatus(t, conn.Write(patient(t), text, nil), 4000)
		p.Send(frame(ws.Binary, servertest.Payload(200_000)) + fragment(ws.Text, "unwanted"))
		expectPending(t, closed, "Close")
		p.Send(closeFrame(1000, ""))
		must(t, servertest.Receive(t, closed, "Close"))
		p.ExpectClosed()
	})
}

func expectPending(t *testing.T, result <-chan error, what string) {
	t.Helper()
	select {
	case err := <-result:
		t.Fatalf("%s has returned %v too soon", what, err)
	default:
	}
}

func TestCloseGivesUpOnThePeer(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		conn, p := newSite(t, m, nil).scripted()
		if servertest.Receive(t, async(func() error { return conn.Close(1000, "") }), "Close") == nil {
			t.Error("Close reports no error")
		}
		p.expectClose(1000)
		p.ExpectClosed()
	})
}

func TestCloseWithAForbiddenCode(t *testing.T) {
	conn, p := newSite(t, servertest.Mode{Impl: servertest.Auto}, nil).scripted()
	closed := async(func() error { return conn.Close(websocket.StatusAbnormalClosure, "") })
	if p.finishClose(1011); servertest.Receive(t, closed, "Close") == nil {
		t.Error("Close reports no error")
	}
}

func TestBothCloseAtOnce(t *testing.T) {
	onEngines(t, func(t *testing.T, m servertest.Mode) {
		s := newSite(t, m, nil)
		for range 20 {
			client := dial(t, s.Server, nil)
			server, ctx := s.accepted(), patient(t)
			read := async(func() error { _, _, err := server.Read(ctx); return err })
			closed := async(func() error { return server.Close(1000, "") })
			must(t, client.Close(1000, ""))
			must(t, servertest.Receive(t, closed, "Close"))
			expectStatus(t, servertest.Receive(t, read, "Read"), 1000)
		}
	})
}

func TestShutdownSendsGoingAwayAndWaits(t *testing.T) {
	for name, handler := range map[string]func(context.Context, *websocket.Conn) error{
		"reading":  echo,
		"waiting":  func(ctx context.Context, _ *websocket.Conn) error { <-ctx.Done(); return nil },
		"returned": func(context.Context, *websocket.Conn) error { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			onEngines(t, func(t *testing.T, m servertest.Mode) {
				s := serve(t, m, nil, handler)
				p, ctx := connect(t, s), patient(t)
				stopped := async(func() error { return s.Shutdown(ctx) })
				p.expectClose(1001)
				if expectPending(t, stopped, "Shutdown"); s.Ramjet.Stats().OpenConnections != 1 {
					t.Errorf("the server does not count the connection: %+v", s.Ramjet.Stats())
				}
				p.Send(closeFrame(1001, ""))
				p.ExpectClosed()
				must(t, servertest.Receive(t, stopped, "Shutdown"))
			})
		})
	}
}

func TestUpgradeDuringShutdown(t *testing.T) {
	onEngines(t, func(t *testing.T, m servertest.Mode) {
		stopped := make(chan (<-chan error), 1)
		var s *servertest.Server
		s = servertest.New(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stopped <- async(func() error { return s.Shutdown(t.Context()) })
			<-ramjet.Draining(r.Context())
			_, _ = websocket.Accept(w, r, nil)
		}))
		s.Start(servertest.Listen(t))
		connect(t, s).finishClose(1001)
		must(t, servertest.Receive(t, <-stopped, "Shutdown"))
	})
}

func TestServerCloseCutsConnections(t *testing.T) {
	onEngines(t, func(t *testing.T, m servertest.Mode) {
		s := newSite(t, m, nil)
		conn, p := s.scripted()
		ctx := patient(t)
		written := async(func() error { return conn.Write(ctx, binary, tooMuch) })
		p.ExpectBytes("\x82")
		must(t, s.Close())
		expectStatus(t, servertest.Receive(t, written, "the write"), websocket.StatusAbnormalClosure)
		if rest := p.Rest(); len(rest) >= len(tooMuch) {
			t.Errorf("got %d bytes", len(rest))
		}
	})
}

func TestServerTimeoutsDoNotApply(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		servertest.Timed(t, func(t testing.TB, d time.Duration) {
			s := serve(t, m, &websocket.Options{PingInterval: 3 * d}, echo, func(s *ramjet.Server) {
				s.ReadTimeout, s.ReadHeaderTimeout, s.WriteTimeout, s.IdleTimeout = d, d, d, d
			})
			p := connect(t, s)
			s.SetKeepAlivesEnabled(false)
			p.expect(ws.Ping, "") // so they have all passed
			p.Send(frame(ws.Text, "still here"))
			p.expect(ws.Text, "still here")
		})
	})
}

func TestFailedHandlerClosesWithInternalError(t *testing.T) {
	onEngines(t, func(t *testing.T, m servertest.Mode) {
		for _, handler := range []func(context.Context, *websocket.Conn) error{
			func(context.Context, *websocket.Conn) error { return errors.New("broken") },
			func(context.Context, *websocket.Conn) error { panic("broken") },
		} {
			s := serve(t, m, nil, handler)
			connect(t, s).finishClose(1011)
			s.Log.Await(t, "broken")
		}
	})
}

func TestReturningTheWriteErrorOfAShutdownLogsNothing(t *testing.T) {
	servertest.Run(t, servertest.Engines(), func(t *testing.T, m servertest.Mode) {
		returned := make(chan error, 1)
		r := ramjet.NewRouter()
		r.Use(func(next ramjet.Handler) ramjet.Handler {
			return func(c *ramjet.Context) error {
				err := next(c) // which has logged by now
				returned <- err
				return err
			}
		})
		r.GET("/", func(c *ramjet.Context) error {
			conn, err := websocket.Upgrade(c, nil)
			for err == nil {
				err = conn.Write(c.Context(), websocket.MessageText, []byte("tick"))
				time.Sleep(time.Millisecond)
			}
			return err
		})
		s := servertest.Start(t, m, r)
		connect(t, s).expect(ws.Text, "tick")
		go func() { _ = s.Shutdown(context.Background()) }()
		expectStatus(t, servertest.Receive(t, returned, "the handler"), 1001)
		if log := s.Log.String(); log != "" {
			t.Errorf("the server logged:\n%s", log)
		}
	})
}

func TestReturningTheReadErrorLogsNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		returned := make(chan error, 1)
		r := ramjet.NewRouter()
		r.Use(func(next ramjet.Handler) ramjet.Handler {
			return func(c *ramjet.Context) error {
				err := next(c) // which has logged by now
				returned <- err
				return err
			}
		})
		r.GET("/", func(c *ramjet.Context) error {
			conn, err := websocket.Upgrade(c, nil)
			if err != nil {
				return err
			}
			return echo(c.Context(), conn)
		})
		s := servertest.Start(t, m, r)
		for _, end := range []struct {
			do   func(*peer)
			code websocket.StatusCode
		}{
			{func(p *peer) { p.Send(closeFrame(1000, "")) }, 1000},
			{func(p *peer) { p.Send(frame(3, "")); p.CloseWrite() }, 1002},
			{(*peer).Hangup, 1006},
			{(*peer).Reset, 1006},
		} {
			p := connect(t, s, frame(ws.Text, "hello"))
			p.expect(ws.Text, "hello")
			end.do(p)
			expectStatus(t, servertest.Receive(t, returned, "the handler"), end.code)
		}
		if log := strings.TrimSpace(s.Log.String()); log != "" {
			t.Errorf("the server logged %s", log)
		}
	})
}
