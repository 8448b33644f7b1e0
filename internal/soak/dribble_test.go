//go:build unix

package soak

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/race"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// A crowd is clients that each send the head of a request a byte at a time.
type crowd struct {
	t     testing.TB
	wires []*wire
	jobs  []job
	left  [][]byte
}

func crowdSize(t testing.TB) int {
	const wanted, spare = 10_000, 500
	n := wanted
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if limit.Cur < wanted+spare {
		n = int(limit.Cur) / 2
		t.Logf("%d dribblers, not %d: the limit on descriptors is %d", n, wanted, limit.Cur)
	}
	if race.Enabled && n > 2000 {
		n = 2000
		t.Logf("%d dribblers, not %d: the race detector makes each goroutine dear", n, wanted)
	}
	return n
}

func newCrowd(t testing.TB, addr string, n int) *crowd {
	c := &crowd{t: t}
	t.Cleanup(c.leave)
	batch := 100 // which the accept queue holds
	if runtime.GOOS == "linux" {
		batch = 1000
	}
	for i := range n {
		w, err := dial(addr, false)
		if err != nil {
			t.Fatal(err)
		}
		_ = w.SetDeadline(time.Time{}) // it is open
		j := smallJob(0)
		padded := bytes.Replace(j.bytes(), []byte("\r\n"), []byte("\r\nX-Pad: "+string(bytes.Repeat([]byte("x"), 500))+"\r\n"), 1)
		c.wires, c.jobs, c.left = append(c.wires, w), append(c.jobs, j), append(c.left, padded)
		c.drip(i)
		if (i+1)%batch == 0 || i+1 == n { // it is accepted after them
			if err := postOnce(addr); err != nil {
				t.Fatalf("beside %d dribblers: %v", i, err)
			}
		}
	}
	return c
}

// drip sends a byte of one head, unless it is the last.
func (c *crowd) drip(i int) {
	if p := c.left[i]; len(p) > 1 {
		if _, err := c.wires[i].Write(p[:1]); err != nil {
			c.t.Errorf("dribbler %d: %v", i, err)
			p = p[:1]
		}
		c.left[i] = p[1:]
	}
}

// finish completes one head, which must be answered.
func (c *crowd) finish(i int) error {
	w := c.wires[i]
	_ = w.SetDeadline(time.Now().Add(patience)) // Write reports a closed connection
	if _, err := w.Write(c.left[i]); err != nil {
		return err
	}
	return w.receive(c.jobs[i])
}

func (c *crowd) leave() {
	for _, w := range c.wires {
		reset(w.socket)
	}
}

// steadyServer starts a child, and returns its address and a connection that it has served.
func steadyServer(t testing.TB, impl st.Impl) (*child, string, *wire) {
	file, addr := inheritable(t)
	server := startChild(t, spec{Impl: impl}, file)
	w, err := dial(addr, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	askAgain(t, w)
	return server, addr, w
}

func askAgain(t testing.TB, w *wire) {
	_ = w.SetDeadline(time.Now().Add(patience)) // exchange reports a closed connection
	if err := w.exchange(smallJob(0)); err != nil {
		t.Fatalf("another client's request: %v", err)
	}
}

func TestDribbledHeadsKeepNobodyOut(t *testing.T) {
	const bytesEach = 32 << 10
	for _, m := range engines() {
		t.Run(m.String(), func(t *testing.T) {
			server, addr, other := steadyServer(t, m.Impl)
			before, n := server.status(), crowdSize(t)
			c := newCrowd(t, addr, n)
			for i := range n {
				if c.drip(i); i%200 == 0 {
					askAgain(t, other)
				}
			}
			during := server.status()
			each := (during.Heap + during.Stacks - before.Heap - before.Stacks) / n
			t.Logf("%d dribblers, %d bytes each: %v", n, each, during.usage)
			if int(during.OpenConnections) < n || each > bytesEach {
				t.Errorf("%d connections of %d bytes each, want %d of at most %d", during.OpenConnections, each, n, bytesEach)
			}
			for i := 0; i < n; i += 200 {
				if err := c.finish(i); err != nil {
					t.Fatalf("dribbler %d: %v", i, err)
				}
			}
			c.leave()
			// The runtime keeps a record of each goroutine and descriptor that it has had.
			slack := usage{Heap: 1<<20 + n<<10, Goroutines: 20}
			var after status
			defer func() { t.Logf("afterwards: %v; before: %v", after.usage, before.usage) }()
			st.Eventually(t, "the server to let go", func() bool { after = server.status(); return after.within(before.usage, slack) })
			askAgain(t, other)
		})
	}
}

// BenchmarkBesideDribblers gives one client's latency, alone and beside a crowd whose
// members each send a byte a second.
func BenchmarkBesideDribblers(b *testing.B) {
	for _, m := range engines() {
		for _, company := range []string{"alone", "dribblers"} {
			b.Run(m.String()+"/"+company, func(b *testing.B) {
				_, addr, other := steadyServer(b, m.Impl)
				if company == "dribblers" {
					defer newCrowd(b, addr, crowdSize(b)).keepDripping()()
				}
				var times []time.Duration
				for b.Loop() {
					start := time.Now()
					askAgain(b, other)
					times = append(times, time.Since(start))
				}
				slices.Sort(times)
				b.ReportMetric(float64(times[len(times)/2]), "p50-ns")
				b.ReportMetric(float64(times[len(times)*99/100]), "p99-ns")
			})
		}
	}
}

func (c *crowd) keepDripping() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var dripping sync.WaitGroup
	dripping.Go(func() {
		n, sent := len(c.wires), 0
		for start := time.Now(); ctx.Err() == nil; time.Sleep(time.Millisecond) {
			for due := int(time.Since(start).Seconds() * float64(n)); sent < due; sent++ {
				c.drip(sent % n)
			}
		}
	})
	return func() { cancel(); dripping.Wait() }
}
