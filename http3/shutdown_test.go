package http3_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func shutDown(t *testing.T, s *st.Server) (wait func()) {
	result := make(chan error, 1)
	go func() { result <- s.Shutdown(t.Context()) }()
	return func() { t.Helper(); must(t, st.Receive(t, result, "Shutdown")) }
}

func TestOneShutdownFinishesAllThreeProtocols(t *testing.T) {
	content, gate := st.Payload(1<<20), st.NewGate(t)
	tcp, udp := st.ListenPair(t)
	s := st.New(t, st.Mode{Impl: st.Auto, TLS: true, H2: true}, handler(func(w http.ResponseWriter, r *http.Request) {
		gate.Hold()
		<-ramjet.Draining(r.Context())
		fmt.Fprint(w, content)
	}))
	served := s.StartH3(tcp, udp, nil)
	peer := s.Peer()
	h1, h2, h3 := st.Dial(t, s.Addr, st.ClientTLS()), peer.Get("/"), s.H3Peer().Get("/")
	h1.Send(st.Get("/"))
	gate.Await(3)
	gate.Open()

	wait := shutDown(t, s)
	if err := st.Receive(t, served, "ServeTLS"); !errors.Is(err, http.ErrServerClosed) {
		t.Errorf("ServeTLS: %v", err)
	}
	h1.Expect(http.StatusOK, content)
	h2.Expect(http.StatusOK, content)
	peer.Conn.Hangup()
	h3.Expect(http.StatusOK, content)
	wait()
	expectClosed(t, udp)
}

func TestShutdownUnderLoadAnswersWhatItAccepted(t *testing.T) {
	var handled, answered atomic.Int64
	s := st.Start(t, st.H3(), handler(func(w http.ResponseWriter, r *http.Request) {
		handled.Add(1)
		_, _ = io.Copy(w, r.Body)
	}))
	var clients sync.WaitGroup
	for range 2 {
		peer := s.H3Peer()
		for range 8 {
			clients.Go(func() {
				for {
					call := peer.Begin(http.MethodPost, "test", "/", 4)
					go func() { _, _ = io.Copy(call.Body, strings.NewReader("ping")); call.Body.Close() }()
					if res := call.Response(); res.Cut || res.Body != "ping" {
						return
					}
					answered.Add(1)
				}
			})
		}
	}
	st.Eventually(t, "load", func() bool { return answered.Load() > 200 })
	shutDown(t, s)()
	if clients.Wait(); handled.Load() != answered.Load() {
		t.Errorf("%d requests were handled, and %d answered", handled.Load(), answered.Load())
	}
}

func TestShutdownClosesAConnectionThatItsClientKeeps(t *testing.T) {
	t.Parallel()
	s := st.Start(t, st.H3(), sayProto)
	conn := dialQUIC(t, s, st.H3TLS()) // which reads no GOAWAY
	_, err := conn.AcceptUniStream(t.Context())
	must(t, err)
	shutDown(t, s)()
	st.Receive(t, conn.Context().Done(), "the connection to close")
}

func TestShutdownLeavesASlowReaderItsResponse(t *testing.T) {
	t.Parallel()
	content := st.Payload(100_000) // which the client's window takes whole
	s := st.Start(t, st.H3(), handler(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) }))
	call := s.H3Peer().Get("/")
	_, err := call.Head()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second) // longer than a small response is given
	defer cancel()
	if err := s.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Shutdown: %v", err)
	}
	call.Expect(http.StatusOK, content)
	shutDown(t, s)()
}

func TestShutdownThatRunsOutLeavesRequestsRunning(t *testing.T) {
	gate := st.NewGate(t)
	s := st.Start(t, st.H3(), handler(func(w http.ResponseWriter, r *http.Request) { gate.Hold(); sayProto(w, r) }))
	call := s.H3Peer().Get("/")
	gate.Await(1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
	gate.Open()
	call.Expect(http.StatusOK, "HTTP/3.0")
	shutDown(t, s)()
}

func TestCloseCutsRequestsAndWaitsForNoHandler(t *testing.T) {
	gate, contexts := st.NewGate(t), make(chan context.Context, 1)
	s := st.Start(t, st.H3(), handler(func(_ http.ResponseWriter, r *http.Request) { contexts <- r.Context(); gate.Hold() }))
	call := s.H3Peer().Get("/")
	ctx := st.Receive(t, contexts, "the handler")
	wait := shutDown(t, s)
	st.Receive(t, ramjet.Draining(ctx), "Draining")
	must(t, s.Close())
	st.Receive(t, ctx.Done(), "the request to be cancelled")
	if res := call.Response(); !res.Cut {
		t.Errorf("got\n%v", res)
	}
	gate.Open()
	wait()
}
