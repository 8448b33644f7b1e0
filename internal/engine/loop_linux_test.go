package engine

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// gatedConn collects writes until they are released.
type gatedConn struct {
	net.Conn
	shut bool
	held []byte
}

func (g *gatedConn) Write(p []byte) (int, error) {
	if !g.shut {
		return g.Conn.Write(p)
	}
	g.held = append(g.held, p...)
	return len(p), nil
}

// The server relies on three things that crypto/tls does not promise in so many
// words: ErrIdle comes through unwrapped, is not sticky even in mid-record, and
// comes only when no whole record is buffered.
func TestTLSPassesIdleThrough(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	config := donor.TLS.Clone()
	donor.Close()

	c, peer := connect(t, onLoops(newLoops(t)))
	server := tls.Server(c, config)
	gate := &gatedConn{Conn: peer}
	client := tls.Client(gate, &tls.Config{InsecureSkipVerify: true})
	c.Start(funcSession{})
	shaken := make(chan error)
	go func() { shaken <- client.Handshake() }()
	if err := errors.Join(server.Handshake(), <-shaken); err != nil {
		t.Fatal(err)
	}

	gate.shut = true
	for _, record := range []string{"one", "two", "three"} {
		say(t, client, record)
	}
	expect := func(want string) {
		t.Helper()
		got := make([]byte, 16)
		if n, err := server.Read(got); string(got[:n]) != want || (err == ErrIdle) != (want == "") { //nolint:errorlint // it must not be wrapped
			t.Fatalf("read %q, %v; want %q", got[:n], err, want)
		}
	}
	cut := len(gate.held) - 4
	say(t, peer, string(gate.held[:cut]))
	expect("one")
	c.SetIdle(true)
	expect("two")
	expect("")
	expect("")
	c.SetIdle(false)
	say(t, peer, string(gate.held[cut:]))
	expect("three")
}

func TestUrgentDataDoesNotStallReading(t *testing.T) {
	c, peer := connect(t, onLoops(newLoops(t)))
	raw, err := peer.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	say(t, peer, "before")
	var sendErr error
	if err := raw.Control(func(fd uintptr) { sendErr = unix.Send(int(fd), []byte("!"), unix.MSG_OOB) }); err != nil || sendErr != nil {
		t.Fatal(err, sendErr)
	}
	say(t, peer, "after")
	c.Start(funcSession{})
	_ = c.SetReadDeadline(time.Now().Add(patience))
	got := make([]byte, 64)
	if n, err := io.ReadAtLeast(c, got, len("beforeafter")); string(got[:n]) != "beforeafter" {
		t.Errorf("read %q, %v", got[:n], err)
	}
}

func TestParkedConnectionsHaveNoGoroutines(t *testing.T) {
	adopt := onLoops(newLoops(t))
	before := runtime.NumGoroutine()
	const conns = 400
	for range conns {
		c, peer := connect(t, adopt)
		c.Start(echo(c, func() {}))
		if err := roundTrip(peer, "x"); err != nil {
			t.Fatal(err)
		}
	}
	if grown := runtime.NumGoroutine() - before; grown > conns/4+4*runtime.GOMAXPROCS(0) {
		t.Errorf("%d idle connections took %d goroutines", conns, grown)
	}
}

func TestDeadlineWakesAParkedConnection(t *testing.T) {
	c, peer := connect(t, onLoops(newLoops(t)))
	_ = c.SetReadDeadline(time.Now().Add(time.Millisecond))
	_ = c.SetReadDeadline(time.Now().Add(20 * time.Millisecond)) // later than the timer
	c.Start(echo(c, func() {}))
	if _, err := io.ReadAll(peer); err != nil {
		t.Errorf("waiting for the close: %v", err)
	}
}

func TestAcceptedSocketsHaveGoOptions(t *testing.T) {
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	dial := func() {
		if peer, err := net.Dial("tcp", plain.Addr().String()); err == nil {
			t.Cleanup(func() { peer.Close() })
		}
	}
	dial() // before the listener has the options to hand down
	ln := newLoops(t).Listener(plain)
	defer ln.Close()
	for i := range 2 {
		nc, err := ln.Accept()
		if err != nil {
			t.Fatal(err)
		}
		fd := nc.(*loopConn).fd
		for _, o := range socketOptions {
			if got, err := unix.GetsockoptInt(fd, o.level, o.name); got != o.value || err != nil {
				t.Errorf("connection %d: option %d/%d is %d, %v; want %d", i, o.level, o.name, got, err, o.value)
			}
		}
		if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); flags&unix.FD_CLOEXEC == 0 {
			t.Errorf("connection %d would leak into child processes", i)
		}
		nc.Close()
		if i == 0 {
			dialled := make(chan struct{})
			time.AfterFunc(20*time.Millisecond, func() { dial(); close(dialled) }) // after Accept has found the backlog empty
			defer func() { <-dialled }()
		}
	}
}
