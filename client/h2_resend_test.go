package client_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet/client"
)

// h2Refusals are the ways to say that a stream was not looked at (RFC 9113, 8.7).
// Each returns the connection on which the request should come again.
var h2Refusals = map[string]func(s *h2Script, p *h2Peer, id uint32) *h2Peer{
	"REFUSED_STREAM": func(_ *h2Script, p *h2Peer, id uint32) *h2Peer {
		p.must(p.WriteRSTStream(id, http2.ErrCodeRefusedStream))
		return p
	},
	"GOAWAY": func(s *h2Script, p *h2Peer, _ uint32) *h2Peer {
		p.must(p.WriteGoAway(0, http2.ErrCodeNo, nil))
		return s.accept()
	},
}

const h2Recorded = 256 << 10

func TestH2UnprocessedRequestIsResentWhole(t *testing.T) {
	inMemory := func(s string) io.Reader { return strings.NewReader(s) }
	for how, refuse := range h2Refusals {
		for _, tt := range []struct {
			name, method string
			body         func(string) io.Reader
			size, seen   int
		}{
			{"no body", "DELETE", inMemory, 0, 0},
			{"small with GetBody", "POST", inMemory, 100, 100},
			{"large with GetBody", "PATCH", inMemory, 600 << 10, 400 << 10},
			{"recorded, refused at once", "POST", poolOpaque, 600 << 10, 0},
			{"recorded in part", "PUT", poolOpaque, 600 << 10, 1},
			{"recorded to the limit", "POST", poolOpaque, h2Recorded, -1},
		} {
			h2Run(t, how+"/"+tt.name, client.Config{}, func(t *testing.T, s *h2Script) {
				content := poolNoise()[:tt.size]
				call := s.start(&client.Request{Method: tt.method, URL: s.url, Body: tt.body(content)})
				p := s.accept()
				id := p.request()
				p.content(id, tt.seen)
				p = refuse(s, p, id)
				again := h2Await[*http2.MetaHeadersFrame](p)
				if got := again.PseudoValue("method"); got != tt.method {
					t.Errorf("the method is %s", got)
				}
				p.must(p.WriteWindowUpdate(0, 1<<20)) // for content that was skipped
				if tt.size > 0 {
					p.wantContent(again.StreamID, content)
				}
				p.ok(again.StreamID, call)
			})
		}

		h2Run(t, how+"/while Read is blocked", client.Config{}, func(t *testing.T, s *h2Script) {
			body, w := poolPipe(t)
			call := s.post(s.url, body)
			p := s.accept()
			id := p.request()
			_, _ = io.WriteString(w, "before ")
			p.content(id, 7)
			p = refuse(s, p, id)
			id = p.request()
			p.content(id, 7) // without waiting for that Read
			go func() {
				_, _ = io.WriteString(w, "and after")
				_ = w.Close()
			}()
			p.wantContent(id, "and after")
			p.ok(id, call)
		})
	}
}

func TestH2BodyTooLongToRecordIsNotResent(t *testing.T) {
	h2Run(t, "REFUSED_STREAM", client.Config{}, func(t *testing.T, s *h2Script) {
		call := s.post(s.url, poolOpaque(poolNoise()[:h2Recorded+1]))
		p := s.accept()
		id := p.request()
		p.content(id, -1)
		p.must(p.WriteRSTStream(id, http2.ErrCodeRefusedStream))
		_ = call.wantUnsent("", nil)
	})
}

func TestH2EndlessRefusalsEndInAnError(t *testing.T) {
	s := h2NewScript(t, false, client.Config{})
	call := s.post(s.url, strings.NewReader("x"))
	for range 9 {
		p := s.accept()
		p.request()
		p.must(p.WriteGoAway(0, http2.ErrCodeNo, nil))
	}
	_ = call.wantUnsent("", nil)
	s.wantDials(9)
}

func TestH2GoAwayLetsEarlierStreamsFinish(t *testing.T) {
	h2Run(t, "graceful", client.Config{}, func(t *testing.T, s *h2Script) {
		first := s.post(s.url, nil)
		old := s.accept()
		id := old.request()
		second := s.post(s.url, nil)
		old.request()
		old.must(old.WriteGoAway(1<<31-1, http2.ErrCodeNo, nil))
		old.must(old.WriteGoAway(id, http2.ErrCodeNo, nil))
		fresh := s.accept()
		fresh.answer(second)
		fresh.answer(s.get(s.url))
		old.ok(id, first)
		s.awaitOpen(1)
	})
}

func TestH2OnlyIdempotentRequestsOutliveTheirConnection(t *testing.T) {
	for _, tt := range []struct {
		name, method   string
		header         http.Header
		reused, resent bool
	}{
		{"GET", "GET", nil, true, true},
		{"GET on a new connection", "GET", nil, false, false},
		{"POST", "POST", nil, true, false},
		{"PUT", "PUT", nil, true, false},
		{"POST with a key", "POST", http.Header{"Idempotency-Key": {"1"}}, true, true},
	} {
		h2Run(t, tt.name, client.Config{}, func(t *testing.T, s *h2Script) {
			var p *h2Peer
			if tt.reused {
				p = s.warm()
			}
			call := s.start(&client.Request{Method: tt.method, URL: s.url, Header: tt.header, Body: strings.NewReader("x")})
			if p == nil {
				p = s.accept()
			}
			p.wantContent(p.request(), "x")
			p.must(p.conn.Close())
			if tt.resent {
				p = s.accept()
				id := p.request()
				p.wantContent(id, "x")
				p.ok(id, call)
				return
			}
			if err := call.wantError(client.PhaseResponse, nil); !err.Sent {
				t.Errorf("%v: Sent is false", err)
			}
			s.wantDials(1)
		})
	}
}

func TestH2ProcessedPOSTIsNeverResent(t *testing.T) {
	for name, end := range map[string]func(p *h2Peer, id uint32){
		"reset": func(p *h2Peer, id uint32) { p.must(p.WriteRSTStream(id, http2.ErrCodeInternal)) },
		"GOAWAY that includes it": func(p *h2Peer, id uint32) {
			p.must(p.WriteGoAway(id, http2.ErrCodeNo, nil))
			p.must(p.conn.Close())
		},
	} {
		h2Run(t, name, client.Config{}, func(t *testing.T, s *h2Script) {
			p := s.warm()
			call := s.post(s.url, strings.NewReader("x"))
			id := p.request()
			p.wantContent(id, "x")
			end(p, id)
			if err := call.wantError(client.PhaseResponse, nil); !err.Sent {
				t.Errorf("%v: Sent is false", err)
			}
			s.wantDials(1)
		})
	}
}

func TestH2ClosedIdleConnectionIsReplaced(t *testing.T) {
	for name, end := range map[string]func(*h2Peer) error{
		"close":  func(p *h2Peer) error { return p.conn.Close() },
		"GOAWAY": func(p *h2Peer) error { return p.WriteGoAway(1, http2.ErrCodeNo, nil) },
	} {
		h2Run(t, name, client.Config{}, func(t *testing.T, s *h2Script) {
			poolMust(t, end(s.warm()))
			s.awaitNoGoroutines()
			s.awaitOpen(0)
			call := s.post(s.url, nil)
			s.accept().answer(call)
		})
	}
}
