package soak

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// reservePort returns an address that only sockets with SO_REUSEPORT can bind.
func reservePort(t *testing.T) string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	must(unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	must(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)) // only now, or the port might be shared already
	addr, err := unix.Getsockname(fd)
	must(err)
	return fmt.Sprintf("127.0.0.1:%d", addr.(*unix.SockaddrInet4).Port)
}

func TestRestartUnderLoadFailsNoRequest(t *testing.T) {
	for _, handover := range []string{"reuseport", "inherited"} {
		t.Run(handover, func(t *testing.T) {
			st.Run(t, engines(), func(t *testing.T, m st.Mode) {
				if handover == "reuseport" {
					addr := reservePort(t)
					restartUnderLoad(t, addr, spec{m.Impl, addr})
				} else {
					file, addr := inheritable(t)
					restartUnderLoad(t, addr, spec{Impl: m.Impl}, file)
				}
			})
		})
	}
}

func restartUnderLoad(t *testing.T, addr string, s spec, inherited ...*os.File) {
	const restarts = 3
	old := startChild(t, s, inherited...)
	st.Eventually(t, "the first server", func() bool { return postOnce(addr) == nil })

	// HTTP/1.1 cannot tell a POST that crossed the close of an idle connection from one that
	// was served, so only GETs reuse those connections.
	h1, h2 := &http.Transport{Protocols: only("h1")}, &http.Transport{Protocols: only("h2")}
	defer h1.CloseIdleConnections()
	defer h2.CloseIdleConnections()
	load, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	var made, failed atomic.Int64
	defer clients.Wait()
	defer stop()
	keep := func(name string, request func() error) {
		clients.Go(func() {
			for ; load.Err() == nil; time.Sleep(time.Millisecond) {
				made.Add(1)
				if err := request(); err != nil && failed.Add(1) <= 5 {
					t.Errorf("%s: %v", name, err)
				}
			}
		})
	}
	for range 24 {
		keep("a POST on a new connection", func() error { return postOnce(addr) })
	}
	for range 2 {
		keep("a GET by HTTP/1.1", func() error { return sendBy(h1, addr, smallJob(0)) })
		keep("a POST by HTTP/2", func() error { return sendBy(h2, addr, smallJob(100)) })
	}
	for range restarts {
		next := startChild(t, s, inherited...)
		st.Eventually(t, "the next server to take requests", func() bool { return next.status().Requests >= 20 })
		old.stop()
		old = next
	}
	stop()
	clients.Wait()
	t.Logf("%d restarts, %d requests, %d failed", restarts, made.Load(), failed.Load())
}

func sendBy(tr *http.Transport, addr string, j job) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	req := j.request("http://" + addr).WithContext(ctx)
	if j.up > 0 { // for a stream that a GOAWAY has refused
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(j.upload())), nil }
	}
	return byRoundTrip(tr)(j, req)
}
