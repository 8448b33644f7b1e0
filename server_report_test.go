package ramjet_test

import (
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func misbehave(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/panic":
		panic("boom")
	case "/abort":
		panic(http.ErrAbortHandler)
	case "/404":
		w.WriteHeader(http.StatusNotFound)
	case "/503":
		w.WriteHeader(http.StatusServiceUnavailable)
	case "/twice":
		w.WriteHeader(http.StatusOK)
		w.WriteHeader(http.StatusOK)
	}
}

// sendAlone makes one request, on a connection of its own that it sees closed.
func sendAlone(s *st.Server, path string, fields ...string) {
	c := s.Dial()
	c.Send(st.Get(path, append(fields, "Connection: close")...))
	c.Rest()
	c.Hangup()
}

func TestServerLogsHandlerFaultsOnly(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(misbehave))
		s.Dial().Hangup()
		for _, path := range []string{"/", "/abort", "/503", "/%zz"} {
			sendAlone(s, path)
		}
		if text := s.Log.String(); text != "" {
			t.Errorf("logged %q", text)
		}
		sendAlone(s, "/panic")
		for _, part := range []string{"boom", "127.0.0.1:", "misbehave"} { // the value, the peer and the stack
			s.Log.Await(t, part)
		}
		sendAlone(s, "/twice")
		s.Log.Await(t, "WriteHeader")
	})
}

func TestServerPrefersLoggerToErrorLog(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		var structured st.Log
		s := st.Start(t, m, http.HandlerFunc(misbehave), func(s *ramjet.Server) { s.Logger = slog.New(slog.NewJSONHandler(&structured, nil)) })
		sendAlone(s, "/panic")
		structured.Await(t, "boom")
		if !strings.Contains(structured.String(), `"level":"ERROR"`) || s.Log.String() != "" {
			t.Errorf("Logger got %s\nErrorLog got %s", &structured, s.Log)
		}
	})
}

// Not parallel: it replaces the default logger.
func TestServerLogsToSlogByDefault(t *testing.T) {
	var structured st.Log
	previous, flags := slog.Default(), log.Flags()
	defer func() { slog.SetDefault(previous); log.SetOutput(os.Stderr); log.SetFlags(flags) }()
	slog.SetDefault(slog.New(slog.NewJSONHandler(&structured, nil)))
	sendAlone(st.Start(t, st.Mode{Impl: st.Auto}, http.HandlerFunc(misbehave), func(s *ramjet.Server) { s.ErrorLog = nil }), "/panic")
	structured.Await(t, "boom")
}

func TestServerStats(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		s := st.New(t, m, http.HandlerFunc(misbehave))
		var want ramjet.Stats
		expect := func(after string) {
			t.Helper()
			defer func() {
				if t.Failed() {
					t.Logf("got %+v, want %+v", s.Ramjet.Stats(), want)
				}
			}()
			st.Eventually(t, "the counts after "+after, func() bool { return s.Ramjet.Stats() == want })
		}
		expect("nothing")
		s.Start(st.Listen(t))
		c := s.Dial()
		c.Send(st.Get("/") + st.Get("/404"))
		want = ramjet.Stats{Connections: 1, OpenConnections: 1, Requests: 2}
		expect("two requests on an open connection")
		for _, path := range []string{"/503", "/panic", "/abort"} {
			sendAlone(s, path)
			want.Connections, want.Requests, want.Errors = want.Connections+1, want.Requests+1, want.Errors+1
			expect(path)
		}
		sendAlone(s, "/", "malformed")
		want.Connections, want.Errors = want.Connections+1, want.Errors+1
		expect("a malformed request")
		if m.TLS {
			raw := st.Dial(t, s.Addr, nil)
			raw.Send("no handshake")
			raw.Rest()
			raw.Hangup()
			want.Connections, want.Errors = want.Connections+1, want.Errors+1
			expect("a failed handshake")
		}
		_ = s.Close()
		want.OpenConnections = 0
		expect("Close")
	})
}
