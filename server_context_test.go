package ramjet_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestServerTellsTheHandlerThatTheClientLeft(t *testing.T) {
	t.Parallel()
	departures := map[string]func(*st.Conn){"close": (*st.Conn).Hangup, "reset": (*st.Conn).Reset, "half-close": (*st.Conn).CloseWrite}
	watches := map[string]func(http.ResponseWriter, *http.Request){
		"Done": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"Err": func(_ http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
		},
		"derived context": func(_ http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Hour)
			defer cancel()
			<-ctx.Done()
		},
		"CloseNotify": func(w http.ResponseWriter, _ *http.Request) {
			<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
		},
	}
	for how, leave := range departures {
		for by, watch := range watches {
			t.Run(how+","+by, func(t *testing.T) {
				st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
					started, told := make(chan struct{}, 1), make(chan error, 1)
					s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						_, _ = io.Copy(io.Discard, r.Body)
						started <- struct{}{}
						watch(w, r)
						told <- context.Cause(r.Context())
						say(w, "bye")
					}))
					for _, request := range []string{st.Get("/"), sized("body"), chunked(chunk("body") + lastChunk)} {
						c := s.Dial()
						c.Send(request)
						st.Receive(t, started, "the handler")
						leave(c)
						if err := st.Receive(t, told, "the handler to be told"); !errors.Is(err, context.Canceled) {
							t.Errorf("the context's cause is %v", err)
						}
						if how == "half-close" {
							c.Expect(200, "bye")
							c.ExpectClosed()
						}
					}
				})
			})
		}
	}
}

// The request and the end of the stream may arrive as a single event.
func TestServerHalfCloseCancelsOnlyAfterTheBody(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
				say(w, "cancelled before ")
			case <-time.After(5 * time.Millisecond):
			}
			_, _ = io.Copy(w, r.Body)
			<-r.Context().Done()
		}))
		for range 5 {
			c := s.Dial()
			c.Send(sized("body"))
			c.CloseWrite()
			c.Expect(200, "body")
			c.ExpectClosed()
		}
	})
}

func TestServerFailsTheIOOfAHandlerWhoseClientLeft(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		started, failed := make(chan struct{}, 1), make(chan error, 1)
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			started <- struct{}{}
			var err error
			if r.Method == http.MethodGet {
				err = floodClient(w)
			} else {
				_, err = io.ReadAll(r.Body)
			}
			<-r.Context().Done()
			failed <- err
		}))
		for _, request := range []string{st.Get("/"), st.Head("POST", "/", "Content-Length: 9") + "body", chunked(chunk("body"))} {
			for _, leave := range []func(*st.Conn){(*st.Conn).Hangup, (*st.Conn).Reset} {
				c := s.Dial()
				c.Send(request)
				st.Receive(t, started, "the handler")
				leave(c)
				if st.Receive(t, failed, "the handler to fail and its context to end") == nil {
					t.Errorf("%q: no error", request)
				}
			}
		}
	})
}

func TestServerContextLastsAsLongAsTheHandler(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		gate, contexts := st.NewGate(t), make(chan context.Context, 2)
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			contexts <- r.Context()
			gate.Hold()
			say(w, r.Context().Err())
		})).Dial()
		c.Send(st.Get("/"))
		watched := st.Receive(t, contexts, "the handler").Done()
		c.Send(st.Get("/")) // more input is no reason to cancel
		time.Sleep(10 * time.Millisecond)
		gate.Open()
		c.Expect(200, "<nil>")
		c.Expect(200, "<nil>")
		st.Receive(t, watched, "the watched context to end")
		st.Receive(t, (<-contexts).Done(), "the unwatched context to end")
	})
}

func TestServerContextCarriesTheStandardKeys(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		requests := make(chan *http.Request, 1)
		c := st.Start(t, m, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { requests <- r }),
			func(s *ramjet.Server) { s.ReadTimeout = time.Hour }).Dial()
		c.Send(st.Get("/"))
		r := st.Receive(t, requests, "the handler")
		c.Expect(200, "")
		c.Hangup()
		if r.RemoteAddr != c.LocalAddr().String() {
			t.Errorf("RemoteAddr = %s, want %v", r.RemoteAddr, c.LocalAddr())
		}
		if addr, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); !ok || addr.String() != c.RemoteAddr().String() {
			t.Errorf("LocalAddrContextKey holds %v, want %v", addr, c.RemoteAddr())
		}
		if s, ok := r.Context().Value(http.ServerContextKey).(*http.Server); !ok || s.ReadTimeout != time.Hour || s.ErrorLog == nil {
			t.Errorf("ServerContextKey holds %+v", s)
		}
		if _, ok := r.Context().Deadline(); ok {
			t.Error("the context has a deadline")
		}
	})
}

type hookKey string

func TestServerDerivesContextsFromBaseContext(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		base, cancel := context.WithCancelCause(context.WithValue(t.Context(), hookKey("base"), "value"))
		defer cancel(nil)
		base, stop := context.WithTimeout(base, time.Hour)
		defer stop()
		listeners, started := make(chan net.Listener, 1), make(chan struct{})
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			close(started)
			<-r.Context().Done()
			_, hasDeadline := r.Context().Deadline()
			say(w, r.Context().Value(hookKey("base")), " ", hasDeadline, context.Cause(r.Context()))
		}), func(s *ramjet.Server) {
			s.BaseContext = func(ln net.Listener) context.Context { listeners <- ln; return base }
		})
		c := s.Dial()
		c.Send(st.Get("/"))
		st.Receive(t, started, "the handler")
		cancel(errors.New("cause"))
		c.Expect(200, "value true cause")
		if ln := <-listeners; ln.Addr().String() != s.Addr.String() {
			t.Errorf("BaseContext got a listener on %v, want %v", ln.Addr(), s.Addr)
		}
	})
}

func TestServerDerivesContextsFromConnContext(t *testing.T) {
	t.Parallel()
	st.Run(t, st.ModesOf(st.NetHTTP, st.Auto, st.Portable), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn := r.Context().Value(hookKey("conn")).(net.Conn)
			_, isTCP := conn.(*net.TCPConn)
			_, isTLS := conn.(*tls.Conn)
			if isTCP == m.TLS || isTLS != m.TLS {
				t.Errorf("ConnContext got a %T", conn)
			}
			say(w, r.Context().Value(hookKey("base")), conn.RemoteAddr())
		}), func(s *ramjet.Server) {
			s.BaseContext = func(net.Listener) context.Context { return context.WithValue(t.Context(), hookKey("base"), "from ") }
			s.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
				if ctx.Value(http.ServerContextKey) == nil {
					t.Error("ConnContext's context lacks ServerContextKey")
				}
				return context.WithValue(ctx, hookKey("conn"), c)
			}
		})
		a, b := s.Dial(), s.Dial()
		for _, c := range []*st.Conn{a, b, a} {
			c.Send(st.Get("/"))
			c.Expect(200, "from "+c.LocalAddr().String())
		}
	})
}

func TestServerReportsConnState(t *testing.T) {
	t.Parallel()
	const fresh, active, idle, closed = http.StateNew, http.StateActive, http.StateIdle, http.StateClosed
	for _, tc := range []struct {
		name     string
		requests []string
		want     []http.ConnState
	}{
		{"no request", nil, []http.ConnState{fresh, closed}},
		{"keep-alive", []string{st.Get("/"), st.Get("/")}, []http.ConnState{fresh, active, idle, active, idle, closed}},
		{"close", []string{st.Get("/", "Connection: close")}, []http.ConnState{fresh, active, closed}},
		{"malformed", []string{st.Get("/", "bad")}, []http.ConnState{fresh, active, closed}},
		{"panic", []string{st.Get("/panic")}, []http.ConnState{fresh, active, closed}},
		{"hijack", []string{st.Get("/hijack")}, []http.ConnState{fresh, active, http.StateHijacked}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			st.Run(t, st.ModesOf(st.NetHTTP, st.Auto, st.Portable), func(t *testing.T, m st.Mode) {
				states := make(chan http.ConnState, 20)
				var first net.Conn
				c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					switch r.URL.Path {
					case "/panic":
						panic("boom")
					case "/hijack":
						conn, _, _ := http.NewResponseController(w).Hijack()
						_ = conn.Close()
					}
				}), func(s *ramjet.Server) {
					s.ConnState = func(conn net.Conn, state http.ConnState) {
						if state == fresh {
							first = conn
						}
						if _, isTCP := conn.(*net.TCPConn); conn != first || isTCP == m.TLS {
							t.Errorf("%v: got %T %[2]p, first %T %[3]p", state, conn, first)
						}
						states <- state
					}
				}).Dial()
				for _, request := range tc.requests {
					c.Send(request)
					_, _ = st.ReadResponse(c.Reader, "GET")
				}
				c.Hangup()
				var got []http.ConnState
				for !slices.Contains(got, closed) && !slices.Contains(got, http.StateHijacked) {
					got = append(got, st.Receive(t, states, "the next state"))
				}
				if !slices.Equal(got, tc.want) {
					t.Errorf("got %v, want %v", got, tc.want)
				}
			})
		})
	}
}
