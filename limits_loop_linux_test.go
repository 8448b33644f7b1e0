package ramjet_test

import (
	"runtime"
	"testing"

	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestEventLoopBoundsItsDescriptorsAndWorkers(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	const loops = 2
	runtime.GOMAXPROCS(loops)
	_ = st.Listen(t).Close() // starts the runtime's poller
	pollers := func() (n int) {
		for _, target := range openDescriptors(t) {
			if target == "anon_inode:[eventpoll]" {
				n++
			}
		}
		return n
	}
	before, gate := pollers(), st.NewGate(t)
	s := st.Start(t, st.Mode{Impl: st.EventLoop}, holdAt(gate))
	askPath(t, s.Dial(), "/")
	if got := pollers() - before; got != 3*loops {
		t.Errorf("%d loops have %d descriptors", loops, got)
	}

	// More than the loops fetch at once, and than they keep as spare workers.
	goroutines, conns := runtime.NumGoroutine(), make([]*st.Conn, loops*600)
	for i := range conns {
		conns[i] = s.Dial()
	}
	for _, c := range conns {
		c.Send(st.Get("/hold"))
	}
	gate.Await(len(conns))
	if got := runtime.NumGoroutine() - goroutines; got > len(conns)+50 {
		t.Errorf("%d blocked handlers have %d goroutines", len(conns), got)
	}
	gate.Open()
	for _, c := range conns {
		c.Expect(200, "/hold")
	}
	st.Eventually(t, "workers past the bound to end, under traffic", func() bool {
		askPath(t, conns[0], "/")
		return runtime.NumGoroutine() <= goroutines+loops*(512+4)
	})
	st.Eventually(t, "spare workers to be dismissed", func() bool { return runtime.NumGoroutine() <= goroutines+2*loops })
}
