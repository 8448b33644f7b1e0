package ramjet_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// expectReceived checks that exactly n bytes of a response arrive.
func expectReceived(t *testing.T, p *st.Peer, s *st.Stream, n int) {
	t.Helper()
	s.Await(n)
	if p.Sync(); len(s.Body) != n {
		t.Fatalf("stream %d has received %d bytes, want %d", s.ID, len(s.Body), n)
	}
}

func TestH2FollowsWindowSettingsMidStream(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, h2Site(nil)).Peer(streamWindow(100))
		p.KeepsCredit = true
		s := p.Get("/size/1000")
		expectReceived(t, p, s, 100)
		p.Set(streamWindow(150))
		expectReceived(t, p, s, 150)
		p.Set(streamWindow(50)) // RFC 9113, 6.9.2: the window is now -100
		s.Grant(100)
		expectReceived(t, p, s, 150)
		s.Grant(1)
		expectReceived(t, p, s, 151)
		p.Set(streamWindow(899))
		s.Expect(200, st.Payload(1000))
	})
}

func TestH2FollowsTableSizeSettingsMidStream(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Mark", "the same each time")
			echoStream(w, r)
			w.Header().Set(http.TrailerPrefix+"Mark", "the same each time")
		})).Peer()
		for _, size := range []uint32{4096, 0, 60, 1 << 20, 100, 4096} {
			s := p.Post("/").Await(0)
			p.Set(http2.Setting{ID: http2.SettingHeaderTableSize, Val: size})
			if res := s.End().Expect(200, ""); res.Header.Get("Mark") != "the same each time" || res.Trailer.Get("Mark") != "the same each time" {
				t.Errorf("with a table of %d bytes, got\n%v", size, res)
			}
		}
	})
}

func TestH2SendsHeadsAndEndsWithoutWindow(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		st.Start(t, m, echoStream).Peer(streamWindow(0)).Post("/").Await(0).End().Expect(200, "")
	})
}

func TestH2ReturnsCreditOnlyAsTheHandlerReads(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			gate.Hold()
			h2Site(nil)(w, r)
		}), withHTTP2(http.HTTP2Config{MaxReceiveBufferPerStream: st.InitialWindow, MaxReceiveBufferPerConnection: st.InitialWindow})).Peer()
		s := p.Post("/read").Send(st.Payload(st.InitialWindow))
		if p.Sync(); s.Window() != 0 || p.Window != 0 {
			t.Errorf("with nothing read, the windows are %d and %d", s.Window(), p.Window)
		}
		gate.Open()
		s.Send(st.Payload(500_000)).End().Expect(200, fmt.Sprint(st.InitialWindow+500_000))
		if p.Sync(); p.Window > st.InitialWindow {
			t.Errorf("the window has grown to %d", p.Window)
		}
	})
}

// Each case sends many times the connection's window, so lost credit stalls it.
func TestH2ReturnsCreditForBodiesThatAreNotRead(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		body, gate := st.Payload(30_000), st.NewGate(t)
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/closed" {
				_ = r.Body.Close()
				gate.Hold()
			}
			h2Site(gate)(w, r)
		}), withHTTP2(http.HTTP2Config{MaxReceiveBufferPerConnection: st.InitialWindow})).Peer()
		for name, send := range map[string]func(){
			"ignored":         func() { p.Post("/").Send(body).End().Expect(200, "/") },
			"after an answer": func() { p.Post("/").Await(1).Send(body).End() },
			"closed":          func() { p.Post("/closed").Send(body).End() },
			"cancelled":       func() { p.Post("/hold").Send(body).Cancel() },
			"malformed":       func() { p.Post("/", "Upper: 1").Send(body).ExpectReset(http2.ErrCodeProtocol) },
			"too long":        func() { p.Post("/hold", "content-length: 20000").Send(body).ExpectReset(http2.ErrCodeProtocol) },
		} {
			t.Log(name)
			for range 10 {
				send()
			}
			if p.Sync(); p.Window > st.InitialWindow {
				t.Errorf("%s: the window has grown to %d", name, p.Window)
			}
		}
	})
}

func TestH2UnreadBodyLeavesWindowForSiblings(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, h2Site(st.NewGate(t))).Peer()
		held := p.Post("/hold")
		held.Send(strings.Repeat("x", held.Window()))
		p.Post("/read").Send(strings.Repeat("x", 2_000_000)).End().Expect(200, "2000000")
	})
}

func TestH2GivesAnIgnoredBodyAShortGrace(t *testing.T) {
	const grace, allowed = 250 * time.Millisecond, 256 << 10
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, sayPath).Peer()
		// On a busy machine the time may rightly run out first.
		start := time.Now()
		s := p.Post("/").Await(1).Send(strings.Repeat("x", allowed)).End()
		if p.Sync(); s.Reset && time.Since(start) < grace {
			t.Errorf("a body within the bounds was reset with %v", s.Code)
		}
		for name, s := range map[string]*st.Stream{
			"sent":     p.Post("/").Await(1).Send(strings.Repeat("x", allowed+1)),
			"declared": p.Post("/", fmt.Sprint("content-length: ", allowed+1)).Await(1),
		} {
			if p.Sync(); !s.Reset || s.Code != http2.ErrCodeNo || !s.Ended {
				t.Errorf("too large a body, %s: reset %t with %v after\n%v", name, s.Reset, s.Code, s)
			}
		}
		start = time.Now()
		s = p.Post("/")
		s.Expect(200, "/")
		if s.ExpectReset(http2.ErrCodeNo); time.Since(start) < grace {
			t.Errorf("a slow body was reset after %v", time.Since(start))
		}
		s.Data("under way", true)
		askH2(p, "/")
	})
}
