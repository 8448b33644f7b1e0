package ramjet_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestServerHijacksLikeNetHTTP(t *testing.T) {
	// takeOver hijacks, reads n bytes, echoes them and closes.
	takeOver := func(c *call, n int) {
		conn, rw, err := c.control().Hijack()
		if c.note("hijack", err); err != nil {
			return
		}
		_, isTLS := conn.(*tls.Conn)
		c.note("TLS", isTLS, "remote", conn.RemoteAddr().String() == c.r.RemoteAddr)
		say(rw, "echo ")
		c.note(io.CopyN(rw, rw, int64(n)))
		c.note(rw.Flush(), conn.Close())
	}
	noDate := func(c *call) *call { c.Header()["Date"] = nil; return c }
	dialogues := []dialogue{
		{name: "at once", handle: func(c *call) { takeOver(c, 0) }},
		{name: "bytes behind the head", send: st.Get("/") + "early", handle: func(c *call) { takeOver(c, 5) }},
		{name: "100 kB behind the head", send: st.Get("/") + st.Payload(100_000), handle: func(c *call) { takeOver(c, 100_000) }},
		{name: "unread body", send: sized("body") + "more", handle: func(c *call) { takeOver(c, 8) }},
		{name: "read body", send: chunked(chunk("body")+lastChunk) + "more", handle: func(c *call) { takeOver(c.read(), 4) }},
		{name: "half-closed", send: st.Get("/") + "early", halfClose: true, handle: func(c *call) { takeOver(c, 9) }},
		{name: "CONNECT", send: st.Head("CONNECT", "other:443") + "hello", handle: func(c *call) { takeOver(c, 5) }},
		{name: "after 101", handle: func(c *call) { takeOver(noDate(c).set("Upgrade", "x").status(101), 0) }},
		{name: "after 200", handle: func(c *call) { takeOver(noDate(c).status(200), 0) }},
		{name: "after a flush", handle: func(c *call) { takeOver(noDate(c).flush().write("x").flush(), 0) }},
		{name: "behind a pipelined response", send: st.Get("/first") + st.Get("/") + "early", handle: func(c *call) {
			if c.r.URL.Path == "/first" {
				noDate(c).status(204)
			} else {
				takeOver(c, 5)
			}
		}},
		{name: "writer is dead afterwards", handle: func(c *call) {
			takeOver(c, 0)
			takeOver(c.status(500).write("x"), 0)
		}},
	}
	for i := range dialogues {
		dialogues[i].raw = true
	}
	matchNetHTTP(t, dialogues)
}

type hijacked struct {
	net.Conn
	rw *bufio.ReadWriter
}

// hijackOne returns both ends of a connection whose handler has hijacked it and
// is returning. The client sent early behind its request.
func hijackOne(t testing.TB, m st.Mode, early string, configure func(*ramjet.Server)) (*st.Server, *st.Conn, hijacked) {
	t.Helper()
	taken := make(chan hijacked, 1)
	s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hijack" {
			sayPath(w, r)
		} else if conn, rw, err := http.NewResponseController(w).Hijack(); err == nil {
			taken <- hijacked{conn, rw}
		}
	}), configure)
	c := s.Dial()
	c.Send(st.Get("/hijack") + early)
	h := st.Receive(t, taken, "Hijack")
	watchdog := time.AfterFunc(st.Patience, func() { _ = h.Close() })
	t.Cleanup(func() { watchdog.Stop(); _ = h.Close() })
	return s, c, h
}

func (h hijacked) expectLine(t testing.TB, want string) {
	t.Helper()
	if got, err := h.rw.ReadString('\n'); got != want {
		t.Fatalf("the hijacker read %q, %v; want %q", got, err, want)
	}
}

func TestServerLetsGoOfAHijackedConnection(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s, c, h := hijackOne(t, m, "early\n", nil)
		other := s.Dial()
		for range 10 { // reuses whatever buffers the hijacked connection gave up
			askPath(t, other, "/"+st.Payload(200))
		}
		if err := st.Receive(t, startShutdown(t, s), "Shutdown"); err != nil {
			t.Fatalf("Shutdown: %v", err)
		}
		_ = s.Close()

		h.expectLine(t, "early\n")
		for _, line := range []string{"one\n", "two\n"} {
			time.AfterFunc(5*time.Millisecond, func() { say(c, line) }) // so that the read has to wait
			h.expectLine(t, line)
		}
		large := st.Payload(8 << 20)
		go func() { say(h, large); _ = h.Close() }()
		if got := c.Rest(); got != large {
			t.Errorf("the client read %s", st.Abridge(got))
		}
	})
}

func TestServerHijackClearsTimeouts(t *testing.T) {
	runTimed(t, st.Modes(), func(t testing.TB, m st.Mode, d time.Duration) {
		_, c, h := hijackOne(t, m, "", func(s *ramjet.Server) { s.ReadTimeout, s.WriteTimeout, s.IdleTimeout = d, d, d })
		time.Sleep(2 * d)
		c.Send("ping\n")
		h.expectLine(t, "ping\n")
		say(h, "pong")
		c.ExpectBytes("pong")
	})
}

func TestServerHijackedConnectionIsANetConn(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		_, c, h := hijackOne(t, m, "", nil)
		_ = h.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, err := h.rw.ReadByte(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("read past the deadline: %v", err)
		}
		_ = h.SetReadDeadline(time.Time{})

		// Tunnels pass a half-close on.
		half, ok := h.Conn.(interface{ CloseWrite() error })
		if !ok {
			t.Fatalf("%T has no CloseWrite", h.Conn)
		}
		_ = half.CloseWrite()
		c.ExpectClosed()
		c.Send("still\n")
		h.expectLine(t, "still\n")

		time.AfterFunc(5*time.Millisecond, func() { _ = h.Close() })
		if _, err := h.rw.ReadByte(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("read interrupted by Close: %v", err)
		}
	})
}
