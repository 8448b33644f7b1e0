package ramjet_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	st "github.com/ramjet/ramjet/internal/servertest"
)

type writeCounter struct {
	net.Conn
	writes *atomic.Int64
}

func (c writeCounter) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// With a second processor, a standby worker may rightly write what is ready. With
// one it gets to run only if the scheduler preempts, so a few rounds are allowed.
func TestH2AnswersOneReadInOneWrite(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, m := range st.H2(st.Engines()) {
		// The event loop takes no wrapped connection. With TLS its writes show all
		// the same: each is a record, and a read returns just one.
		var writes atomic.Int64
		s, ln := st.New(t, m, sayPath), st.Listen(t)
		if m.Impl == st.Portable {
			ln = wrapConns(ln, func(c *net.TCPConn) net.Conn { return writeCounter{c, &writes} })
		}
		s.Start(ln)
		p := s.Peer()
		p.KeepsCredit = true
		inOneWrite := func() bool {
			writes.Store(0)
			var streams [32]*st.Stream
			p.Batch(func() {
				for i := range streams {
					streams[i] = p.Get("/")
				}
			})
			_, _ = p.Conn.Reader.Peek(1)
			firstRead, before := p.Conn.Reader.Buffered(), len(p.Frames)
			for _, s := range streams {
				s.Expect(200, "/")
			}
			for _, f := range p.Frames[before:] {
				firstRead -= 9 + int(f.Length)
			}
			return firstRead == 0 && writes.Load() <= 1
		}
		for round := 1; !inOneWrite(); round++ {
			if round == 10 {
				t.Fatalf("%v: the responses never left together", m)
			}
		}
	}
}

func TestH2WaitingHandlersDelayNeitherSiblingsNorFrames(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		p := st.Start(t, m, h2Site(gate)).Peer(streamWindow(100))
		p.KeepsCredit = true
		var quick, held, reading, stalled [20]*st.Stream
		p.Batch(func() {
			for i := range quick {
				quick[i], held[i], reading[i], stalled[i] = p.Get("/"), p.Get("/hold"), p.Post("/read"), p.Get("/size/101")
			}
		})
		gate.Await(len(held))
		for i := range quick {
			quick[i].Expect(200, "/")
			stalled[i].Await(100)
		}
		p.Sync()
		p.Set()
		for i := range slices.Backward(quick[:]) {
			reading[i].Send("body").End().Expect(200, "4")
			stalled[i].Grant(1)
			stalled[i].Expect(200, st.Payload(101))
		}
		gate.Open()
		for _, s := range held {
			s.Expect(200, "/hold")
		}
	})
}

func TestH2ServesTheRestOfABatchAfterAHandlerDies(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/exit":
				runtime.Goexit()
			case "/panic":
				panic(http.ErrAbortHandler)
			}
			sayPath(w, r)
		})).Peer()
		for range 20 {
			var s [4]*st.Stream
			p.Batch(func() { s = [...]*st.Stream{p.Get("/exit"), p.Get("/panic"), p.Get("/"), p.Get("/exit")} })
			s[2].Expect(200, "/")
			for _, i := range []int{0, 1, 3} {
				s[i].ExpectReset(http2.ErrCodeInternal)
			}
		}
	})
}

func TestH2CancelsWhateverAHandlerWaitsFor(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*st.Peer, *st.Stream){
		"reset":            func(_ *st.Peer, s *st.Stream) { s.Cancel() },
		"stream error":     func(_ *st.Peer, s *st.Stream) { s.Grant(0) },
		"connection error": func(p *st.Peer, _ *st.Stream) { p.Grant(0) },
		"close":            func(p *st.Peer, _ *st.Stream) { p.Conn.Hangup() },
		"TCP reset":        func(p *st.Peer, _ *st.Stream) { p.Conn.Reset() },
	} {
		t.Run(name, func(t *testing.T) {
			st.Run(t, st.H2(st.Modes()), func(t *testing.T, m st.Mode) {
				results := make(chan error, 1)
				server := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					flushNow(w)
					var err error
					switch r.URL.Path {
					case "/body":
						_, err = io.ReadAll(r.Body)
					case "/window":
						err = floodClient(w)
					}
					<-r.Context().Done()
					results <- err
				}))
				for _, path := range []string{"/context", "/body", "/window"} {
					p := server.Peer(streamWindow(0))
					leave(p, p.Post(path).Await(0))
					if err := st.Receive(t, results, path+" to be cancelled"); err == nil && path != "/context" {
						t.Errorf("%s: the handler got no error", path)
					}
				}
			})
		})
	}
}

func TestH2ContextEndsWithItsOwnStreamOnly(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		contexts := make(chan context.Context, 1)
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			contexts <- r.Context()
			echoStream(w, r)
		})).Peer()
		kept, keptContext := p.Post("/").Await(0), <-contexts
		p.Post("/").Await(0).Cancel()
		st.Receive(t, (<-contexts).Done(), "the reset to cancel")
		if kept.Send("x").Await(1); keptContext.Err() != nil {
			t.Error("a sibling was cancelled")
		}
		kept.End().Expect(200, "x")
		st.Receive(t, keptContext.Done(), "the handler's return to cancel")
	})
}
