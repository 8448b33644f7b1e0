package ramjet_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2CountsAResetStreamUntilItsHandlerReturns(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		p := st.Start(t, m, holdAt(gate), withHTTP2(http.HTTP2Config{MaxConcurrentStreams: 2})).Peer()
		first, second := p.Get("/hold"), p.Get("/hold")
		gate.Await(2)
		p.Post("/").Send("body").End().ExpectReset(http2.ErrCodeRefusedStream)
		first.Cancel()
		p.Get("/").ExpectReset(http2.ErrCodeRefusedStream)
		gate.Open()
		second.Expect(200, "/hold")
		st.Eventually(t, "both places to be free", func() bool {
			var a, b *st.Stream
			p.Batch(func() { a, b = p.Get("/"), p.Get("/") })
			return !a.Response().Cut && !b.Response().Cut
		})
	})
}

// The last frame of a response may leave before its handler's goroutine runs again.
func TestH2NeverRefusesAPeerThatKeepsToTheLimit(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		const limit = 50
		p := st.Start(t, m, sayPath, withHTTP2(http.HTTP2Config{MaxConcurrentStreams: limit})).Peer(streamWindow(1))
		var streams []*st.Stream
		for i := range 1000 {
			if i >= limit {
				streams[i-limit].Expect(200, "/x")
			}
			streams = append(streams, p.Get("/x"))
		}
	})
}

func TestH2RefusesALargeHeaderListWith431(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, h2Site(nil), func(s *ramjet.Server) { s.MaxHeaderBytes = 4096 })
		p := s.Peer()
		limit := int(p.Settings[http2.SettingMaxHeaderListSize])
		room := limit - len("a") - 32 // RFC 9113, 6.5.2
		for _, f := range st.Fields("GET", "/") {
			room -= len(f) - len(": ") + 32
		}
		p.Get("/", "a: "+st.Payload(room)).Expect(200, "/")
		for name, stream := range map[string]*st.Stream{
			"a byte over":   p.Get("/", "a: "+st.Payload(room+1), "indexed: later"),
			"by repetition": p.Get("/", slices.Repeat([]string{"a: " + st.Payload(2000)}, 2000)...),
			"empty fields":  p.Get("/", slices.Repeat([]string{"a: "}, limit/32)...),
			"with a body":   p.Post("/", "a: "+st.Payload(limit)).Send("body").End(),
		} {
			if res := stream.Response(); res.Status != 431 || res.Cut {
				t.Errorf("%s: got\n%v", name, stream)
			}
		}
		p.Post("/read").End("a: " + st.Payload(limit)).ExpectReset(http2.ErrCodeProtocol)
		p.Get("/", "indexed: later").Expect(200, "/")
	})
}

func TestH2BoundsTheHeadsOfAConnectionTogether(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		p := st.Start(t, m, holdAt(gate)).Peer()
		large := slices.Repeat([]string{"a: " + st.Payload(3000)}, 300) // 900 KB, in 300 bytes once indexed
		var held [4]*st.Stream
		for i := range held {
			held[i] = p.Get("/hold", large...)
		}
		p.Get("/", large...).ExpectReset(http2.ErrCodeRefusedStream)
		askH2(p, "/")
		gate.Open()
		for _, s := range held {
			s.Expect(200, "/hold")
		}
		p.Get("/", large...).Expect(200, "/")
	})
}

func TestH2EndsFloods(t *testing.T) {
	t.Parallel()
	unending := func(p *st.Peer, _ *st.Stream) {
		_ = p.Framer.WriteHeaders(http2.HeadersFrameParam{StreamID: p.Next().ID})
	}
	for _, c := range []struct {
		name        string
		count       int
		begin, each func(p *st.Peer, open *st.Stream)
	}{
		{"resets", 4000, nil, func(p *st.Peer, _ *st.Stream) { p.Post("/read").Cancel() }},
		{"provoked resets", 4000, nil, func(p *st.Peer, _ *st.Stream) { p.Post("/read").Grant(0) }},
		{"malformed requests", 4000, nil, func(p *st.Peer, _ *st.Stream) { p.Get("/", "Upper: 1") }},
		{"too many streams", 4000, nil, func(p *st.Peer, _ *st.Stream) { p.Post("/read") }},
		{"PING", 4000, nil, func(p *st.Peer, _ *st.Stream) { p.Ping() }},
		{"SETTINGS", 4000, nil, func(p *st.Peer, _ *st.Stream) { _ = p.Framer.WriteSettings() }},
		{"entries in SETTINGS", 1, nil, func(p *st.Peer, _ *st.Stream) {
			_ = p.Framer.WriteSettings(slices.Repeat([]http2.Setting{streamWindow(1)}, 65)...)
		}},
		{"empty DATA", 4000, nil, func(_ *st.Peer, s *st.Stream) { s.Data("", false) }},
		{"PRIORITY", 4000, nil, func(p *st.Peer, s *st.Stream) { _ = p.Framer.WritePriority(s.ID, http2.PriorityParam{}) }},
		{"WINDOW_UPDATE", 4000, nil, func(p *st.Peer, _ *st.Stream) { p.Grant(1) }},
		{"unknown frames", 4000, nil, func(p *st.Peer, _ *st.Stream) { _ = p.Framer.WriteRawFrame(0xee, 0, 0, nil) }},
		{"empty CONTINUATION", 300, unending, func(p *st.Peer, _ *st.Stream) { _ = p.Framer.WriteContinuation(3, false, nil) }},
		{"full CONTINUATION", 3, unending, func(p *st.Peer, _ *st.Stream) { _ = p.Framer.WriteContinuation(3, false, make([]byte, 16<<10)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			st.Run(t, st.H2(st.Engines()), func(t *testing.T, m st.Mode) {
				s := st.Start(t, m, h2Site(nil), func(s *ramjet.Server) { s.MaxHeaderBytes = 4096 })
				p := s.Peer()
				open := p.Post("/read")
				p.Batch(func() {
					if c.begin != nil {
						c.begin(p, open)
					}
					for range c.count {
						c.each(p, open)
					}
				})
				p.ExpectFailure(http2.ErrCodeEnhanceYourCalm)
				askH2(s.Peer(), "/")
			})
		})
	}
}

// Each goes on for longer than the 1500 idle frames that a connection is allowed.
func TestH2DoesNotTakeHeavyUseForAFlood(t *testing.T) {
	t.Parallel()
	for name, round := range map[string]func(p *st.Peer, echo *st.Stream){
		"cancellations among answers": func(p *st.Peer, _ *st.Stream) {
			var answered *st.Stream
			p.Batch(func() {
				for range 10 {
					p.Post("/read").Cancel()
					answered = p.Get("/")
				}
			})
			answered.Expect(200, "/")
		},
		"streams cancelled once answered": func(p *st.Peer, _ *st.Stream) {
			var streams [10]*st.Stream
			p.Batch(func() {
				for i := range streams {
					streams[i] = p.Post("/echo")
				}
			})
			for _, s := range streams {
				s.Await(0).Cancel()
			}
		},
		"a ping with each message": func(p *st.Peer, echo *st.Stream) {
			p.Batch(func() {
				for range 10 {
					echo.Data("x", false)
					p.Ping()
				}
			})
			echo.Await(len(echo.Body) + 10)
		},
		"credit a byte at a time": func(p *st.Peer, echo *st.Stream) {
			p.KeepsCredit = true
			echo.Send("0123456789").Await(len(echo.Body) + 10)
			p.Batch(func() {
				for range 10 {
					echo.Grant(1)
					p.Grant(1)
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			st.Run(t, st.H2(st.Engines()), func(t *testing.T, m st.Mode) {
				p := st.Start(t, m, h2Site(nil)).Peer()
				echo := p.Post("/echo")
				for range 250 {
					round(p, echo)
				}
				askH2(p, "/")
			})
		})
	}
}

// stallOutput returns a peer with all the window in the world, whose server is
// stuck writing to it. stop ends the stream that fills the socket.
func stallOutput(t *testing.T, m st.Mode, h http.Handler) (_ *st.Server, _ *st.Peer, stop func()) {
	t.Helper()
	var sent atomic.Int64
	var stopped atomic.Bool
	s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/fill" {
			pump(w, st.Payload(20_000), &sent, &stopped)
		} else {
			h.ServeHTTP(w, r)
		}
	}))
	p := s.Peer(streamWindow(1 << 30))
	p.KeepsCredit = true
	p.Grant(1 << 30)
	p.Get("/fill")
	awaitStall(t, &sent)
	return s, p, func() { stopped.Store(true) }
}

func TestH2PeerThatDoesNotReadSlowsHandlersUntilItDoes(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		_, p, stop := stallOutput(t, m, sayPath)
		waiting := p.Get("/")
		stop()
		waiting.Expect(200, "/")
	})
}

func TestH2BoundsRepliesQueuedForAPeerThatDoesNotRead(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s, p, _ := stallOutput(t, m, h2Site(nil))
		// Content pays for the pings, so it is their unread answers that count.
		upload := p.Post("/read")
		burst := p.Capture(func() {
			for range 1000 {
				upload.Data("x", false)
				p.Ping()
			}
		})
		for i := 0; i < 500 && s.Ramjet.Stats().Errors == 0; i++ {
			_, _ = p.Conn.Write(burst)
		}
		st.Eventually(t, "the connection to be dropped", func() bool { return s.Ramjet.Stats().OpenConnections == 0 })
	})
}
