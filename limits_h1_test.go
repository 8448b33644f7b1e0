package ramjet_test

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestServerClosesOnEndlessEmptyLines(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayPath)
		c := s.Dial()
		c.Send(strings.Repeat("\r\n", 2<<10) + st.Get("/a"))
		c.Expect(200, "/a")
		c = s.Dial()
		go say(c, strings.Repeat("\r\n", 128<<10)+st.Get("/b"))
		if rest := c.Rest(); rest != "" {
			t.Errorf("got %q", rest)
		}
	})
}

func TestServerBoundsExtensionsAndTrailers(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, h2Site(nil))
		head := st.Head("POST", "/read", "Transfer-Encoding: chunked")
		extended, field := "1;"+strings.Repeat("a", 1000)+"\r\nx\r\n", "A: "+strings.Repeat("a", 1000)+"\r\n"
		c := s.Dial()
		c.Send(head + strings.Repeat(extended, 16) + "0\r\n" + strings.Repeat(field, 16) + "\r\n")
		c.Expect(200, "16")
		expectRefusal(t, c, head+strings.Repeat(extended, 17)+lastChunk, 400)
		expectRefusal(t, s.Dial(), head+"0\r\n"+strings.Repeat(field, 17)+"\r\n", 400)
	})
}

func TestServerDropsAnIgnoredBodyUpToItsBound(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, sayPath).Dial()
		go say(c, sized(st.Payload(256<<10))+sized(st.Payload(256<<10+1))+st.Get("/next"))
		c.Expect(200, "/")
		expectLastResponse(t, c, "/")
	})
}

// onPipe serves one connection that has no buffer, on a clock that moves only when
// all is waiting. send is written to it, and f gets its client's end.
func onPipe(t *testing.T, s *ramjet.Server, send string, f func(*testing.T, net.Conn)) {
	s.Engine, s.Protocols = ramjet.EnginePortable, new(http.Protocols)
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	synctest.Test(t, func(t *testing.T) {
		ln := make(pipeListener)
		go func() { _ = s.Serve(ln) }()
		defer s.Close()
		client, accepted := net.Pipe()
		defer client.Close()
		ln <- accepted
		go say(client, send)
		f(t, client)
	})
}

// closesAfter reads all that the server sends, and never closes.
func closesAfter(want time.Duration) func(*testing.T, net.Conn) {
	return func(t *testing.T, c net.Conn) {
		start := time.Now()
		if _, _ = io.Copy(io.Discard, c); time.Since(start) != want {
			t.Errorf("closed after %v, want %v", time.Since(start), want)
		}
	}
}

func TestServerWaitsBrieflyForAClientToStopSending(t *testing.T) {
	onPipe(t, &ramjet.Server{Handler: sayPath}, st.Head("POST", "/", "Content-Length: 1000000"), closesAfter(500*time.Millisecond))
}

// A starvedListener has no descriptor to accept with, and notes when it is asked.
type starvedListener struct {
	pipeListener
	asked chan time.Time
}

func (l starvedListener) Accept() (net.Conn, error) {
	select {
	case l.asked <- time.Now():
		return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
	case <-l.pipeListener:
		return nil, net.ErrClosed
	}
}

func TestServerBacksOffFromAccepting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &ramjet.Server{Engine: ramjet.EnginePortable, Logger: slog.New(slog.DiscardHandler)}
		ln := starvedListener{make(pipeListener), make(chan time.Time)}
		go func() { _ = s.Serve(ln) }()
		var pauses []int64
		for last := <-ln.asked; len(pauses) < 10; {
			next := <-ln.asked
			pauses, last = append(pauses, next.Sub(last).Milliseconds()), next
		}
		_ = s.Close()
		if want := []int64{5, 10, 20, 40, 80, 160, 320, 640, 1000, 1000}; !slices.Equal(pauses, want) {
			t.Errorf("paused for %d ms, want %d", pauses, want)
		}
	})
}
