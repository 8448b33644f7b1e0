package soak

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// A bottleneck lets one request through for each token, so that what a server can serve is
// a count, whatever the speed of the machine.
type bottleneck struct {
	tokens  chan struct{}
	next    http.Handler
	arrived atomic.Int64
	waiting atomic.Int64
}

func (b *bottleneck) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.waiting.Add(1)
	b.arrived.Add(1)
	defer b.waiting.Add(-1)
	select {
	case <-b.tokens:
		b.next.ServeHTTP(w, r)
	case <-r.Context().Done():
		panic(http.ErrAbortHandler)
	}
}

// An offer makes a request without waiting for earlier ones, and gives it up when ctx ends.
type offer func(ctx context.Context, j job) error

func offerByConnection(addr string) offer {
	return func(ctx context.Context, j job) error {
		w, err := dial(addr, false)
		if err != nil {
			return err
		}
		defer reset(w.socket)
		defer context.AfterFunc(ctx, func() { reset(w.socket) })()
		return w.exchange(j)
	}
}

func offerByStream(t *testing.T, addr string) offer {
	conn, err := (&http.Transport{Protocols: only("h2")}).NewClientConn(t.Context(), "http", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context, j job) error {
		return byRoundTrip(conn)(j, j.request("http://"+addr).WithContext(ctx))
	}
}

// Requests come at twice the rate at which they are served, answered or not, and each is given
// up after a while. The server must then hold only those that somebody still waits for.
func TestTwiceTheLoadIsBoundedAndPasses(t *testing.T) {
	for _, m := range engines() {
		for _, version := range []string{"h1", "h2"} {
			t.Run(m.String()+"-"+version, func(t *testing.T) {
				base := baseline(t)
				t.Run("load", func(t *testing.T) { overload(t, m, version) })
				expectReturn(t, base)
			})
		}
	}
}

func overload(t *testing.T, m st.Mode, version string) {
	const (
		served    = 10 // in a round
		offered   = 2 * served
		lifetime  = 8 // rounds
		rounds    = 60
		bytesEach = 128 << 10 // for both ends
	)
	b := &bottleneck{tokens: make(chan struct{}, served), next: newRouter(t.Errorf)}
	s := st.Start(t, m, b, func(rs *ramjet.Server) { rs.Protocols = allProtocols() })
	send := offerByConnection(s.Addr.String())
	if version == "h2" {
		send = offerByStream(t, s.Addr.String())
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	all, giveUpAll := context.WithCancel(t.Context())
	defer giveUpAll()
	var whole atomic.Int64
	var giveUp []func()
	var history []usage
	idle := measure()
	for round := range rounds {
		ctx, cancel := context.WithCancel(all)
		giveUp = append(giveUp, cancel)
		for range offered {
			clients.Go(func() {
				if err := send(ctx, smallJob(0)); err == nil {
					whole.Add(1)
				} else if ctx.Err() == nil || errors.Is(err, errWrong) {
					t.Errorf("under load: %v", err)
				}
			})
		}
		st.Eventually(t, "a round to arrive", func() bool { return b.arrived.Load() == int64(round+1)*offered && len(b.tokens) == 0 })
		if round >= lifetime {
			giveUp[round-lifetime]()
		}
		st.Eventually(t, "handlers that nobody waits for to end", func() bool { return b.waiting.Load() <= lifetime*offered })
		for range served {
			b.tokens <- struct{}{}
		}
		if (round+1)%(rounds/4) == 0 {
			history = append(history, measure())
		}
	}
	t.Logf("%d offered, %d answered; after a quarter: %v; at the end: %v", rounds*offered, whole.Load(), history[0], history[3])
	bound := usage{Heap: lifetime * offered * bytesEach, Goroutines: 5 * lifetime * offered, Descriptors: 3 * lifetime * offered}
	for _, u := range history {
		if !u.within(idle, bound) || u.Heap > history[0].Heap+2<<20 {
			t.Errorf("usage went from %v by %v to %v", idle, history[0], u)
		}
	}
	if whole.Load() == 0 {
		t.Error("no request was answered")
	}

	giveUpAll()
	clients.Wait()
	st.Eventually(t, "the backlog to clear", func() bool { return b.waiting.Load() == 0 })
	close(b.tokens)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for range offered {
		if err := send(ctx, smallJob(100)); err != nil {
			t.Fatalf("after the load: %v", err)
		}
	}
}

// A client that pipelines without end, and reads nothing, is made to wait: its requests stay
// in the sockets. They are all served when it reads.
func TestPipelineBeyondTheServersMeansPushesBack(t *testing.T) {
	for _, m := range engines() {
		t.Run(m.String(), func(t *testing.T) {
			b := &bottleneck{tokens: make(chan struct{}), next: newRouter(t.Errorf)}
			w, err := dial(st.Start(t, m, b).Addr.String(), false)
			if err != nil {
				t.Fatal(err)
			}
			defer reset(w.socket)
			const most = 4096 // 256 MiB, far more than sockets hold
			before := measure()
			var jobs []job
			var rest []byte
			for len(rest) == 0 {
				if len(jobs) == most {
					t.Fatal("the server took every request while it served none")
				}
				j := smallJob(64 << 10)
				p := j.bytes()
				_ = w.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) // Write reports a closed connection
				n, err := w.Write(p)
				if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatal(err)
				}
				jobs, rest = append(jobs, j), p[n:]
			}
			if u := measure(); u.Heap > before.Heap+1<<20 {
				t.Errorf("with %d requests waiting, usage went from %v to %v", len(jobs), before, u)
			}
			close(b.tokens)
			_ = w.SetDeadline(time.Now().Add(patience))
			if _, err := w.Write(rest); err != nil {
				t.Fatal(err)
			}
			for _, j := range jobs {
				if err := w.receive(j); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
