package engine

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

const patience = 20 * time.Second

// funcSession is a Session made of functions, any of which may be nil.
type funcSession struct {
	serve, standby func()
	hangup         func(broken bool)
}

func (s funcSession) Serve() {
	if s.serve != nil {
		s.serve()
	}
}

func (s funcSession) Standby() { s.standby() }

func (s funcSession) Hangup(broken bool) {
	if s.hangup != nil {
		s.hangup(broken)
	}
}

// socketPair returns the two ends of a connection.
func socketPair(network string) (accepted, dialled net.Conn, err error) {
	ln, err := nettest.NewLocalListener(network)
	if err != nil {
		return nil, nil, err
	}
	defer ln.Close()
	if dialled, err = net.Dial(ln.Addr().Network(), ln.Addr().String()); err != nil {
		return nil, nil, err
	}
	accepted, err = ln.Accept()
	return accepted, dialled, err
}

func newLoops(t *testing.T) *Loops {
	t.Helper()
	loops, err := NewLoops()
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(loops.Close)
	return loops
}

// An adopter puts a connection under an engine.
type adopter func(net.Conn) Conn

func onLoops(loops *Loops) adopter {
	return func(nc net.Conn) Conn {
		c, ok := loops.Adopt(nc)
		if !ok {
			panic("a plain socket was not adopted")
		}
		return c
	}
}

func eachEngine(t *testing.T, test func(*testing.T, adopter)) {
	t.Run("portable", func(t *testing.T) { test(t, Portable) })
	t.Run("loop", func(t *testing.T) { test(t, onLoops(newLoops(t))) })
}

// connect returns a connection, not yet started, and its peer.
func connect(t *testing.T, adopt adopter) (Conn, *net.TCPConn) {
	t.Helper()
	accepted, peer, err := socketPair("tcp")
	if err != nil {
		t.Fatal(err)
	}
	c := adopt(accepted)
	t.Cleanup(func() { c.Close(); peer.Close() })
	if err := peer.SetDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	return c, peer.(*net.TCPConn)
}

func await[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

func say(t *testing.T, w io.Writer, s string) {
	t.Helper()
	if _, err := io.WriteString(w, s); err != nil {
		t.Fatal(err)
	}
}

func TestConnBehavesAsNetConn(t *testing.T) {
	eachEngine(t, func(t *testing.T, adopt adopter) {
		for _, network := range []string{"tcp", "unix"} {
			if !nettest.TestableNetwork(network) {
				continue
			}
			t.Run(network, func(t *testing.T) {
				nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
					a, b, err := socketPair(network)
					if err != nil {
						return nil, nil, nil, err
					}
					c1, c2 := adopt(a), adopt(b)
					c1.Start(funcSession{})
					c2.Start(funcSession{})
					return c1, c2, func() { c1.Close(); c2.Close() }, nil
				})
			})
		}
	})
}

func TestDataAndEndInOneEdge(t *testing.T) {
	eachEngine(t, func(t *testing.T, adopt adopter) {
		c, peer := connect(t, adopt)
		say(t, peer, "last words")
		if err := peer.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		got := make(chan string)
		c.Start(funcSession{serve: func() {
			all, _ := io.ReadAll(c)
			got <- string(all)
		}})
		if s := await(t, "the end of the input", got); s != "last words" {
			t.Errorf("read %q", s)
		}
	})
}

func TestWatchReportsHangupAndKeepsInput(t *testing.T) {
	eachEngine(t, func(t *testing.T, adopt adopter) {
		c, peer := connect(t, adopt)
		gone := make(chan bool, 8)
		c.Start(funcSession{hangup: func(broken bool) { gone <- broken }})

		c.Watch()
		say(t, peer, "ab")
		c.Unwatch()
		got := make([]byte, 2)
		if _, err := io.ReadFull(c, got); err != nil || string(got) != "ab" {
			t.Fatalf("after a watch, read %q, %v", got, err)
		}

		c.Watch()
		if err := peer.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		if await(t, "the hang-up", gone) {
			t.Error("a half-close was reported as a broken connection")
		}
		c.Unwatch()
	})
}

func TestStandbyRunsWhileServeBlocks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	eachEngine(t, func(t *testing.T, adopt adopter) {
		c, peer := connect(t, adopt)
		stoodBy, done := make(chan struct{}), make(chan struct{})
		c.Start(funcSession{
			serve:   func() { c.Standby(); <-stoodBy; close(done) },
			standby: func() { close(stoodBy) },
		})
		say(t, peer, "x")
		await(t, "Standby", done)
	})
}

func TestLargeOutputArrivesWhole(t *testing.T) {
	content := make([]byte, 12<<20) // more than a socket holds
	_, _ = rand.Read(content)
	name := filepath.Join(t.TempDir(), "content")
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	const skip, cut = 3, 5
	want := content[skip : len(content)-cut]
	for how, send := range map[string]func(Conn) error{
		"pair": func(c Conn) error { return c.WritePair(want[:5<<20], want[5<<20:]) },
		"file": func(c Conn) error {
			f, err := os.Open(name)
			if err != nil {
				return err
			}
			defer f.Close()
			if _, err := f.Seek(skip, io.SeekStart); err != nil {
				return err
			}
			_, err = c.ReadFrom(io.LimitReader(f, int64(len(want))))
			return err
		},
		"reader": func(c Conn) error {
			_, err := c.ReadFrom(bytes.NewBuffer(want))
			return err
		},
	} {
		t.Run(how, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, adopt adopter) {
				c, peer := connect(t, adopt)
				c.Start(funcSession{})
				sent := make(chan error, 1)
				go func() { sent <- errors.Join(send(c), c.CloseWrite()) }()
				got, err := io.ReadAll(peer)
				if err = errors.Join(err, <-sent); err != nil || !bytes.Equal(got, want) {
					t.Errorf("got %d bytes, want %d equal ones; error %v", len(got), len(want), err)
				}
			})
		})
	}
}

func TestResetIsNoCleanEnd(t *testing.T) {
	eachEngine(t, func(t *testing.T, adopt adopter) {
		c, peer := connect(t, adopt)
		c.Start(funcSession{})
		c.Reset()
		if _, err := io.ReadAll(peer); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the peer's read ended with %v, want a reset", err)
		}
	})
}

func TestReleaseGivesAPlainSocket(t *testing.T) {
	eachEngine(t, func(t *testing.T, adopt adopter) {
		c, peer := connect(t, adopt)
		c.Start(funcSession{})
		released, _, err := c.Release()
		if _, ok := released.(*net.TCPConn); !ok || err != nil {
			t.Fatalf("released a %T, %v", released, err)
		}
		say(t, released, "mine")
		released.Close()
		if got, err := io.ReadAll(peer); string(got) != "mine" || err != nil {
			t.Errorf("the peer read %q, %v", got, err)
		}
	})
}

// echo serves c the way a protocol does, and calls each for every input.
func echo(c Conn, each func()) Session {
	return funcSession{serve: func() {
		var buf [64]byte
		for {
			c.SetIdle(true)
			n, err := c.Read(buf[:])
			c.SetIdle(false)
			if errors.Is(err, ErrIdle) {
				c.Park()
				return
			}
			if err == nil {
				each()
				_, err = c.Write(buf[:n])
			}
			if err != nil {
				c.Close()
				return
			}
		}
	}}
}

func roundTrip(peer net.Conn, text string) error {
	got := make([]byte, len(text))
	if _, err := io.WriteString(peer, text); err != nil {
		return err
	}
	if _, err := io.ReadFull(peer, got); err != nil {
		return err
	}
	if string(got) != text {
		return errors.New("sent " + text + " and got " + string(got))
	}
	return nil
}

// Every session waits for all the others, so this ends only if each gets a worker.
func TestBlockedSessionsHoldNobodyUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const sessions = 2 * 256
	adopt := onLoops(newLoops(t))
	var arrived, clients sync.WaitGroup
	arrived.Add(sessions)
	for range sessions {
		c, peer := connect(t, adopt)
		c.Start(echo(c, func() { arrived.Done(); arrived.Wait() }))
		clients.Go(func() {
			if err := roundTrip(peer, "x"); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
}

func TestLoopSurvivesGoexit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	adopt := onLoops(newLoops(t))
	for range 10 {
		c, peer := connect(t, adopt)
		exited := make(chan struct{})
		c.Start(funcSession{serve: func() { defer close(exited); runtime.Goexit() }})
		say(t, peer, "x")
		await(t, "the session", exited)
	}
}

func TestReusedDescriptorsKeepConnectionsApart(t *testing.T) {
	loops := newLoops(t)
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ln := loops.Listener(plain)
	stopped := make(chan error)
	go func() {
		for {
			nc, err := ln.Accept()
			if err != nil {
				stopped <- err
				return
			}
			c := onLoops(loops)(nc)
			if _, err := io.WriteString(c, c.RemoteAddr().String()); err != nil {
				t.Error(err)
			}
			c.Start(echo(c, runtime.Gosched))
		}
	}()
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 100 {
				if err := visit(ln.Addr().String()); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
	ln.Close()
	if err := await(t, "Accept to fail", stopped); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept ended with %v", err)
	}
}

// visit expects to be greeted with its own address, and then echoed.
func visit(addr string) error {
	peer, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer peer.Close()
	_ = peer.SetDeadline(time.Now().Add(patience))
	greeting := make([]byte, len(peer.LocalAddr().String()))
	if _, err := io.ReadFull(peer, greeting); err != nil || string(greeting) != peer.LocalAddr().String() {
		return errors.Join(err, errors.New("greeted as "+string(greeting)))
	}
	return errors.Join(roundTrip(peer, rand.Text()), roundTrip(peer, rand.Text()))
}

func TestWrappedConnectionIsNotAdopted(t *testing.T) {
	accepted, peer, err := socketPair("tcp")
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()
	defer peer.Close()
	type wrapper struct{ *net.TCPConn }
	if _, ok := newLoops(t).Adopt(wrapper{accepted.(*net.TCPConn)}); ok {
		t.Error("adopted, which bypasses the wrapper")
	}
}
