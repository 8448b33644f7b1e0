package ramjet_test

import (
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// goAwayWarning is the first GOAWAY of a graceful close, which refuses no stream.
var goAwayWarning = st.GoAway{Last: 1<<31 - 1}

func TestH2ShutdownTakesTwoStepsAndLosesNoRequest(t *testing.T) {
	t.Parallel()
	st.Run(t, st.H2(st.Engines()), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		s := st.Start(t, m, h2Site(gate))
		p := s.Peer()
		p.IgnoresPings = true
		held, upload := p.Get("/hold"), p.Post("/read").Send("half")
		p.Sync()
		result := startShutdown(t, s)
		p.Until("the warning", func() bool { return len(p.GoAways) > 0 && len(p.Pings) > 0 })
		var crossing *st.Stream // was on its way when the warning left
		p.Batch(func() {
			crossing = p.Get("/size/200000")
			_ = p.Framer.WritePing(true, p.Pings[0])
		})
		p.Until("the second GOAWAY", func() bool { return len(p.GoAways) > 1 })
		late := p.Post("/").Send("body").End()
		crossing.Expect(200, st.Payload(200_000))
		upload.Send("rest").End().Expect(200, "8")
		if len(result) > 0 {
			t.Error("Shutdown did not wait for a handler")
		}
		gate.Open()
		held.Expect(200, "/hold")
		p.ExpectClosed(goAwayWarning, st.GoAway{Last: crossing.ID})
		if expectResult(t, result, "Shutdown", nil); late.Head != nil {
			t.Error("a request beyond the last GOAWAY was served")
		}
	})
}

func TestH2ShutdownDoesNotNeedThePeersHelp(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayPath)
		p := s.Peer()
		p.IgnoresPings = true
		askH2(p, "/")
		expectResult(t, startShutdown(t, s), "Shutdown", nil)
		p.ExpectClosed(goAwayWarning, st.GoAway{Last: 1})
	})
}

func TestH2ShutdownUnderLoadAnswersAllThatItAccepts(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayPath, withHTTP2(http.HTTP2Config{MaxConcurrentStreams: 1000}))
		p := s.Peer()
		var streams []*st.Stream
		var result <-chan error
		for i := 0; len(p.GoAways) == 0; i++ {
			if streams = append(streams, p.Get(fmt.Sprint("/", i))); i == 100 {
				result = startShutdown(t, s)
			}
			if i >= 20 {
				p.Until("a response", func() bool { return streams[i-20].Over() || len(p.GoAways) > 0 })
			}
		}
		p.ExpectClosed(goAwayWarning, st.GoAway{Last: streams[len(streams)-1].ID})
		for i, stream := range streams {
			stream.Expect(200, fmt.Sprint("/", i))
		}
		expectResult(t, result, "Shutdown", nil)
	})
}

func TestH2CloseCancelsHandlers(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		ended := make(chan struct{})
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			flushNow(w)
			<-r.Context().Done()
			close(ended)
		}))
		p := s.Peer()
		stream := p.Get("/").Await(0)
		_ = s.Close()
		st.Receive(t, ended, "the context to end")
		if p.AwaitClose(); stream.Ended {
			t.Error("the response looks whole")
		}
	})
}

func TestH2MaxRequestsPerConn(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, h2Site(nil), func(s *ramjet.Server) { s.MaxRequestsPerConn = 2 })
		p := s.Peer()
		askH2(p, "/")
		var last *st.Stream
		p.Batch(func() { last = p.Post("/read"); p.Get("/") })
		last.Send("body").End().Expect(200, "4")
		if p.ExpectClosed(st.GoAway{Last: last.ID}); s.Ramjet.Stats().Requests != 2 {
			t.Errorf("got %+v", s.Ramjet.Stats())
		}
	})
}

func TestH2ClosesGracefullyWhenAskedTo(t *testing.T) {
	t.Parallel()
	for name, ask := range map[string]func(*st.Server, *st.Peer){
		"by a handler":           func(_ *st.Server, p *st.Peer) { p.Get("/close").Expect(200, "/close") },
		"by the peer":            func(_ *st.Server, p *st.Peer) { _ = p.Framer.WriteGoAway(0, http2.ErrCodeNo, nil) },
		"by keep-alives put off": func(s *st.Server, _ *st.Peer) { s.SetKeepAlivesEnabled(false) },
	} {
		t.Run(name, func(t *testing.T) {
			st.Run(t, st.H2(st.Engines()), func(t *testing.T, m st.Mode) {
				s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/close" {
						w.Header().Set("Connection", "close")
					}
					h2Site(nil)(w, r)
				}))
				p := s.Peer()
				sibling := p.Post("/echo").Await(0)
				ask(s, p)
				sibling.Send("body").End().Expect(200, "body")
				p.ExpectFailure(http2.ErrCodeNo)
			})
		})
	}
}
