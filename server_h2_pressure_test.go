package ramjet_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2StartsHandlersWhileADownloadFillsTheOutput(t *testing.T) {
	content := make([]byte, 32<<20) // more than the sockets hold
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		started := make(chan struct{})
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/big" {
				_, _ = w.Write(content)
			} else {
				started <- struct{}{}
			}
		})).Peer(streamWindow(1 << 30))
		p.Grant(1 << 30)
		p.Get("/big").Await(1)
		for range 20 { // the output is full long before the last
			p.Get("/small")
			st.Receive(t, started, "a sibling's handler")
			time.Sleep(2 * time.Millisecond)
		}
	})
}

// untilCancelled reports each start, and counts the handlers that have not returned.
func untilCancelled(started chan<- struct{}, running *atomic.Int32) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		running.Add(1)
		defer running.Add(-1)
		started <- struct{}{}
		<-r.Context().Done()
	}
}

func TestH2TakesTimedOutRequestsForNoFlood(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		started := make(chan struct{})
		var running atomic.Int32
		p := st.Start(t, m, untilCancelled(started, &running)).Peer()
		for range 2500 {
			s := p.Get("/")
			st.Receive(t, started, "the handler")
			p.Batch(func() { s.Cancel(); p.Ping() })
		}
		p.Sync()
	})
}

func TestH2CancelsTheStreamWhoseFrameEndsTheAllowance(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		started := make(chan struct{})
		var running atomic.Int32
		p := st.Start(t, m, untilCancelled(started, &running)).Peer()
		var streams []*st.Stream
		for range 200 {
			streams = append(streams, p.Get("/"))
			st.Receive(t, started, "the handler")
		}
		p.Batch(func() {
			for range 1400 {
				p.Ping()
			}
			for _, s := range streams {
				_ = p.Framer.WriteData(s.ID, false, nil) // after its end: a stream error
			}
		})
		p.ExpectFailure(http2.ErrCodeEnhanceYourCalm)
		st.Eventually(t, "every handler to return", func() bool { return running.Load() == 0 })
	})
}

func TestH2BoundsWhatCompressionCanMultiply(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.ReadAll(r.Body); r.URL.Path == "/hold" {
				<-r.Context().Done()
			}
			say(w, r.Trailer)
		}), func(s *ramjet.Server) { s.MaxHeaderBytes = 100_000 })
		p := s.Peer()
		p.Post("/").End("sum: 1", "authorization: x", "host: y").Expect(200, "map[Sum:[1]]")
		var last *st.Stream
		for range 100 {
			last = p.Post("/hold").End(slices.Repeat([]string{"a: " + st.Payload(2000)}, 45)...)
		}
		last.ExpectReset(http2.ErrCodeEnhanceYourCalm)

		// Two bytes each: the name of the newest entry, and an empty value.
		block := p.Encode(append(st.Fields("GET", "/"), strings.Repeat("n", 3000)+": ")...)
		block = append(block, strings.Repeat("\x7e\x00", 5000)...)
		_ = p.Framer.WriteHeaders(http2.HeadersFrameParam{StreamID: p.Next().ID, BlockFragment: block, EndHeaders: true, EndStream: true})
		p.ExpectFailure(http2.ErrCodeEnhanceYourCalm)
	})
}

func TestH2ServesAWholeRequestWhoseSenderLeft(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		got := make(chan string, 1)
		p := st.Start(t, m, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			body, _ := io.ReadAll(r.Body)
			got <- string(body)
		})).Peer()
		p.Sync()
		p.Batch(func() { p.Post("/").Data("whole", true) })
		p.Conn.CloseWrite()
		if body := st.Receive(t, got, "the handler"); body != "whole" {
			t.Errorf("read %q", body)
		}
	})
}

func TestH2ShutdownWaitsForASlowReader(t *testing.T) {
	content := st.Payload(1 << 20)
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { say(w, content) }))
		p := s.Peer(streamWindow(4 << 20))
		p.Grant(4 << 20)
		stream := p.Get("/").Await(1)
		done := make(chan error, 1)
		go func() { done <- s.Shutdown(context.Background()) }()
		time.Sleep(2500 * time.Millisecond) // past the wait for a PING, and a plain linger
		p.Grant(1)
		stream.Expect(200, content)
		p.AwaitClose()
		if err := st.Receive(t, done, "Shutdown"); err != nil {
			t.Error(err)
		}
	})
}
