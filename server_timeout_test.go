package ramjet_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func runTimed(t *testing.T, modes []st.Mode, f func(testing.TB, st.Mode, time.Duration)) {
	t.Helper()
	t.Parallel()
	st.Run(t, modes, func(t *testing.T, m st.Mode) {
		st.Timed(t, func(t testing.TB, d time.Duration) { f(t, m, d) })
	})
}

func expectTimeout(t testing.TB, result <-chan error) {
	t.Helper()
	err := st.Receive(t, result, "the handler to time out")
	if ne, ok := errors.AsType[net.Error](err); !ok || !ne.Timeout() || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want a time-out", err)
	}
}

// floodClient writes until that fails.
func floodClient(w io.Writer) error {
	for block := make([]byte, 64<<10); ; {
		if _, err := w.Write(block); err != nil {
			return err
		}
	}
}

func TestServerClosesQuietConnections(t *testing.T) {
	t.Parallel()
	const halfHead = "GET / HTTP/1.1\r\nHost: test\r\n"
	header := func(s *ramjet.Server, d time.Duration) {
		s.ReadHeaderTimeout, s.ReadTimeout, s.IdleTimeout = d, time.Hour, time.Hour
	}
	read := func(s *ramjet.Server, d time.Duration) { s.ReadTimeout = d }
	write := func(s *ramjet.Server, d time.Duration) { s.WriteTimeout = d }
	idle := func(s *ramjet.Server, d time.Duration) { s.IdleTimeout, s.ReadTimeout = d, time.Hour }
	silent := func(_ testing.TB, s *st.Server) *st.Conn { return s.Dial() }
	noHandshake := func(t testing.TB, s *st.Server) *st.Conn { return st.Dial(t, s.Addr, nil) }
	served := func(t testing.TB, s *st.Server) *st.Conn { c := s.Dial(); askPath(t, c, "/"); return c }
	firstHead := func(_ testing.TB, s *st.Server) *st.Conn { c := s.Dial(); c.Send(halfHead); return c }
	secondHead := func(t testing.TB, s *st.Server) *st.Conn { c := served(t, s); c.Send(halfHead); return c }
	pipelinedHead := func(_ testing.TB, s *st.Server) *st.Conn {
		c := s.Dial()
		c.Send(st.Get("/") + halfHead)
		c.Expect(200, "/")
		return c
	}
	for _, tc := range []struct {
		name    string
		set     func(*ramjet.Server, time.Duration)
		client  func(testing.TB, *st.Server) *st.Conn
		onlyTLS bool
	}{
		{"ReadHeaderTimeout before any byte", header, silent, false},
		{"ReadHeaderTimeout in the first head", header, firstHead, false},
		{"ReadHeaderTimeout in a later head", header, secondHead, false},
		{"ReadHeaderTimeout in a pipelined head", header, pipelinedHead, false},
		{"ReadHeaderTimeout in the handshake", header, noHandshake, true},
		{"ReadTimeout in a head", read, firstHead, false},
		{"ReadTimeout when idle", read, served, false},
		{"ReadTimeout in the handshake", read, noHandshake, true},
		{"WriteTimeout in the handshake", write, noHandshake, true},
		{"IdleTimeout", idle, served, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
				if tc.onlyTLS && !m.TLS {
					return
				}
				s := st.Start(t, m, sayPath, func(s *ramjet.Server) { tc.set(s, d) })
				start := time.Now()
				tc.client(t, s).ExpectClosed()
				if took := time.Since(start); took < d*9/10 {
					t.Errorf("closed after %v, with a time-out of %v", took, d)
				}
			})
		})
	}
}

func TestServerTimeoutsAreNotRenewedByATrickle(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ first, drip string }{
		"head":         {"GET / HTTP/1.1\r\nHost: test\r\n", "A: 1\r\n"},
		"empty lines":  {"\r\n", "\r\n"},
		"ignored body": {st.Head("POST", "/", "Content-Length: 100000"), "x"},
	} {
		t.Run(name, func(t *testing.T) {
			runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
				c := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.ReadTimeout = d }).Dial()
				go func() {
					for _, err := io.WriteString(c, tc.first); err == nil; _, err = io.WriteString(c, tc.drip) {
						time.Sleep(d / 10)
					}
				}()
				c.Rest()
			})
		})
	}
}

func TestServerTimeoutsSpareWhatTheyDoNotCover(t *testing.T) {
	t.Parallel()
	request := sized("body")
	for _, tc := range []struct {
		name    string
		set     func(*ramjet.Server, time.Duration)
		pauseAt int  // offset in the second request at which the client pauses
		slow    bool // the handler pauses instead
	}{
		{name: "ReadHeaderTimeout and an idle connection", set: func(s *ramjet.Server, d time.Duration) { s.ReadHeaderTimeout = d }},
		{name: "ReadHeaderTimeout and a slow body", set: func(s *ramjet.Server, d time.Duration) { s.ReadHeaderTimeout = d }, pauseAt: len(request) - 2},
		{name: "IdleTimeout and a slow head", set: func(s *ramjet.Server, d time.Duration) { s.IdleTimeout = d }, pauseAt: 10},
		{name: "IdleTimeout and a slow body", set: func(s *ramjet.Server, d time.Duration) { s.IdleTimeout = d }, pauseAt: len(request) - 2},
		{name: "WriteTimeout and an idle connection", set: func(s *ramjet.Server, d time.Duration) { s.WriteTimeout = d }},
		{name: "ReadTimeout with a negative IdleTimeout", set: func(s *ramjet.Server, d time.Duration) { s.ReadTimeout, s.IdleTimeout = d, -1 }},
		{name: "ReadTimeout with a longer IdleTimeout", set: func(s *ramjet.Server, d time.Duration) { s.ReadTimeout, s.IdleTimeout = d, time.Hour }},
		{name: "read time-outs and a slow handler", set: func(s *ramjet.Server, d time.Duration) { s.ReadTimeout, s.IdleTimeout = d, d }, slow: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
				c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					if tc.slow && len(body) > 0 {
						time.Sleep(2 * d)
					}
					say(w, string(body), r.Context().Err())
				}), func(s *ramjet.Server) { tc.set(s, d) }).Dial()
				c.Send(st.Get("/"))
				c.Expect(200, "<nil>")
				if c.Send(request[:tc.pauseAt]); !tc.slow {
					time.Sleep(2 * d)
				}
				c.Send(request[tc.pauseAt:])
				c.Expect(200, "body<nil>")
			})
		})
	}
}

func TestServerTimeoutsStartAfreshWithEachRequest(t *testing.T) {
	runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
		c := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.ReadTimeout, s.WriteTimeout = d, d }).Dial()
		for range 10 {
			askPath(t, c, "/")
			time.Sleep(d / 4)
		}
	})
}

func TestServerTimesOutABodyRead(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"ReadTimeout", "SetReadDeadline", "SetReadDeadline during the read"} {
		t.Run(by, func(t *testing.T) {
			runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
				result := make(chan error, 1)
				c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					rc := http.NewResponseController(w)
					switch by {
					case "SetReadDeadline":
						_ = rc.SetReadDeadline(time.Now().Add(d))
					case "SetReadDeadline during the read":
						set := make(chan error)
						time.AfterFunc(d, func() { set <- rc.SetReadDeadline(time.Unix(1, 0)) })
						defer func() { <-set }()
					}
					_, err := io.ReadAll(r.Body)
					result <- err
					w.WriteHeader(http.StatusRequestTimeout)
				}), func(s *ramjet.Server) {
					if by == "ReadTimeout" {
						s.ReadTimeout = d
					}
				}).Dial()
				c.Send(st.Head("POST", "/", "Content-Length: 9") + "body")
				expectTimeout(t, result)
				c.Expect(http.StatusRequestTimeout, "")
				c.ExpectClosed()
			})
		})
	}
}

func TestServerTimesOutABlockedWrite(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"WriteTimeout", "SetWriteDeadline"} {
		t.Run(by, func(t *testing.T) {
			runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
				result := make(chan error, 1)
				c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					if by == "SetWriteDeadline" {
						_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(d))
					}
					result <- floodClient(w)
				}), func(s *ramjet.Server) {
					if by == "WriteTimeout" {
						s.WriteTimeout = d
					}
				}).Dial()
				c.Send(st.Get("/"))
				if m.TLS && m.Impl == st.NetHTTP {
					// Its Write returns only after close_notify, which waits 5 s for room.
					time.Sleep(2 * d)
					c.Rest()
				}
				expectTimeout(t, result)
				c.Rest()
			})
		})
	}
}

func TestServerSendsNothingPastWriteTimeout(t *testing.T) {
	runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(2 * d)
			say(w, "late")
		}), func(s *ramjet.Server) { s.WriteTimeout = d }).Dial()
		c.Send(st.Get("/"))
		c.ExpectClosed()
	})
}

func TestServerLetsAHandlerExtendItsDeadlines(t *testing.T) {
	runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rc := http.NewResponseController(w)
			_ = rc.SetReadDeadline(time.Time{})
			_ = rc.SetWriteDeadline(time.Now().Add(time.Hour))
			_, _ = io.Copy(w, r.Body)
		}), func(s *ramjet.Server) { s.ReadTimeout, s.WriteTimeout = d, d }).Dial()
		c.Send(strings.TrimSuffix(sized("body"), "dy"))
		time.Sleep(2 * d)
		c.Send("dy")
		c.Expect(200, "body")
	})
}

func TestServerDeadlinesEndWithTheirRequest(t *testing.T) {
	runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if rc := http.NewResponseController(w); r.URL.Path == "/set" {
				_ = rc.SetReadDeadline(time.Now().Add(d))
				_ = rc.SetWriteDeadline(time.Now().Add(d))
			}
			sayPath(w, r)
		})).Dial()
		askPath(t, c, "/set")
		time.Sleep(2 * d)
		askPath(t, c, "/later")
	})
}
