package client_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func h2SmallWindows() *http.HTTP2Config {
	return &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReceiveBufferPerConnection: 128 << 10}
}

func TestH2BodiesLargerThanTheWindows(t *testing.T) {
	servertest.Run(t, h2Modes(), func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, http.HandlerFunc(h2Echo), func(s *ramjet.Server) { s.HTTP2 = h2SmallWindows() })
		c := poolNew(t, m, client.Config{HTTP2: h2SmallWindows()})
		c.post(s.URL("/"), strings.NewReader(poolNoise())).want(200, poolNoise())
		c.wantDials(1)
	})
}

func TestH2UnreadBodiesHoldUpNoOthers(t *testing.T) {
	content := poolNoise()[:300<<10]
	servertest.Run(t, h2Modes(), func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }))
		c := poolNew(t, m, client.Config{HTTP2: h2SmallWindows()})
		stalled := c.get(s.URL("/"))
		stalled.head()
		// Together these would use the connection's window up, if it were not returned.
		for range 10 {
			resp := c.get(s.URL("/")).head()
			_, _ = resp.Read(make([]byte, 1))
			poolMust(t, resp.Close())
		}
		c.get(s.URL("/")).want(200, content)
		stalled.want(200, content)
		c.wantDials(1)
	})
}

func TestH2UploadKeepsToTheWindows(t *testing.T) {
	window := func(n uint32) http2.Setting { return http2.Setting{ID: http2.SettingInitialWindowSize, Val: n} }
	h2Run(t, "as they change", client.Config{}, func(t *testing.T, s *h2Script) {
		call := s.post(s.url, strings.NewReader(poolNoise()[:100_000]))
		p := s.accept(window(10))
		id := p.request()
		wantSent := func(after error, want int) {
			t.Helper()
			p.must(after)
			got := 0
			for got < want {
				got += len(h2Await[*http2.DataFrame](p).Data())
			}
			if got += p.sync() + p.sync(); got != want {
				t.Fatalf("%d bytes were sent, want %d", got, want)
			}
		}
		wantSent(nil, 10)
		wantSent(p.WriteSettings(window(30)), 20)
		wantSent(p.WriteSettings(window(5)), 0) // RFC 9113, 6.9.2: now -25
		wantSent(p.WriteWindowUpdate(id, 26), 1)
		wantSent(p.WriteWindowUpdate(id, 1<<20), 65535-31)
		p.answer(s.get(s.url))
		wantSent(p.WriteWindowUpdate(0, 1<<20), 100_000-65535)
		p.ok(id, call)
	})
}

func TestH2WindowReturnsOnlyAsTheBodyIsRead(t *testing.T) {
	cfg := client.Config{HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1000}}
	h2Run(t, "and is enforced", cfg, func(t *testing.T, s *h2Script) {
		p := s.warm()
		call := s.get(s.url)
		id := p.request()
		p.headers(id, false, ":status", "200")
		p.data(id, false, poolNoise()[:1000])
		_, err := io.ReadFull(call.head(), make([]byte, 600))
		poolMust(t, err)
		if f := h2Await[*http2.WindowUpdateFrame](p); f.StreamID != id || f.Increment != 600 {
			t.Fatalf("stream %d was given %d bytes", f.StreamID, f.Increment)
		}
		p.data(id, false, poolNoise()[:601])
		p.wantReset(id, http2.ErrCodeFlowControl)
		_ = call.wantError(client.PhaseBody, nil)
	})
}
