package client_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func h2Modes() []servertest.Mode {
	return servertest.H2(servertest.ModesOf(servertest.NetHTTP, servertest.Auto))
}

func h2StreamLimit(n int) func(*ramjet.Server) {
	return func(s *ramjet.Server) { s.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: n} }
}

func TestH2ColdCallersShareConnections(t *testing.T) {
	for _, tt := range []struct{ callers, limit, conns int }{{64, 100, 1}, {10, 4, 3}} {
		t.Run("limit "+strconv.Itoa(tt.limit), func(t *testing.T) {
			servertest.Run(t, h2Modes(), func(t *testing.T, m servertest.Mode) {
				gate := servertest.NewGate(t)
				s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					gate.Hold()
					_, _ = io.WriteString(w, r.Proto+r.URL.Path)
				}), h2StreamLimit(tt.limit))
				c := poolNew(t, m, client.Config{})
				var calls []*poolCall
				for i := range tt.callers {
					calls = append(calls, c.get(s.URL("/"+strconv.Itoa(i))))
				}
				gate.Await(tt.callers)
				gate.Open()
				for i, call := range calls {
					call.want(200, "HTTP/2.0/"+strconv.Itoa(i))
				}
				c.wantDials(tt.conns)
			})
		})
	}
}

func TestH2StrictLimitQueuesRequests(t *testing.T) {
	servertest.Run(t, h2Modes(), func(t *testing.T, m servertest.Mode) {
		gate := servertest.NewGate(t)
		s := servertest.Start(t, m, poolSite(gate), h2StreamLimit(2))
		c := poolNew(t, m, client.Config{HTTP2: &http.HTTP2Config{StrictMaxConcurrentRequests: true}})
		calls := c.getMany(6, s.URL("/hold"))
		gate.Await(2)
		_ = c.getBriefly(s.URL("/")).wantUnsent(client.PhaseWait, context.DeadlineExceeded)
		gate.Open()
		poolWantAll(calls, "ok")
		c.wantDials(1)
	})
}

func TestH2SettingsChange(t *testing.T) {
	limit := func(n uint32) http2.Setting { return http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: n} }
	h2Run(t, "more streams", client.Config{MaxConnsPerHost: 1}, func(t *testing.T, s *h2Script) {
		first := s.get(s.url)
		p := s.accept(limit(1))
		id := p.request()
		second := s.get(s.url)
		_ = s.getBriefly(s.url).wantUnsent(client.PhaseWait, context.DeadlineExceeded)
		p.must(p.WriteSettings(limit(2)))
		p.answer(second)
		p.ok(id, first)
	})
	h2Run(t, "fewer streams", client.Config{}, func(t *testing.T, s *h2Script) {
		first := s.get(s.url)
		p := s.accept()
		id := p.request()
		p.must(p.WriteSettings(limit(1)))
		p.sync()
		p.sync()
		s.warm()
		p.ok(id, first)
	})
	h2Run(t, "no header table", client.Config{}, func(t *testing.T, s *h2Script) {
		p := s.warm()
		p.must(p.WriteSettings(http2.Setting{ID: http2.SettingHeaderTableSize}, http2.Setting{ID: 0xeeee, Val: 1}))
		p.sync()
		p.ReadMetaHeaders = hpack.NewDecoder(0, nil)
		p.answer(s.get(s.url))
		p.answer(s.get(s.url))
	})
}

func TestH2PingFindsADeadPeer(t *testing.T) {
	servertest.Run(t, servertest.ModesOf("script"), func(t *testing.T, m servertest.Mode) {
		servertest.Timed(t, func(t testing.TB, d time.Duration) {
			s := h2NewScript(t, m.TLS, client.Config{HTTP2: &http.HTTP2Config{SendPingTimeout: d / 2, PingTimeout: d}})
			call := s.post(s.url, nil)
			p := s.accept()
			p.request()
			for range 4 { // a peer that answers outlasts the time-out
				p.must(p.WritePing(true, h2Await[*http2.PingFrame](p).Data))
			}
			if err := call.wantError(client.PhaseResponse, context.DeadlineExceeded); !strings.Contains(err.Error(), "PING") {
				t.Errorf("got %v", err)
			}
			s.awaitOpen(0)
			s.warm()
		})
	})
}

func TestH2ProtocolsChoose(t *testing.T) {
	const one, two, none = "HTTP/1.1", "HTTP/2.0", ""
	for _, tt := range []struct {
		name      string
		protocols *http.Protocols
		// What is spoken to a server that has both, and to one that has only HTTP/1.
		plain, secure, oldPlain, oldSecure string
	}{
		{"HTTP1", poolProtocols(true, false, false), one, one, one, one},
		{"HTTP2", poolProtocols(false, true, false), none, two, none, none},
		{"Unencrypted", poolProtocols(false, false, true), two, none, none, none},
		{"HTTP1 and HTTP2", poolProtocols(true, true, false), one, two, one, one},
		{"HTTP1 and Unencrypted", poolProtocols(true, false, true), one, one, one, one},
		{"HTTP2 and Unencrypted", poolProtocols(false, true, true), two, two, none, none},
		{"all", poolProtocols(true, true, true), one, two, one, one},
	} {
		t.Run(tt.name, func(t *testing.T) {
			wants := map[servertest.Mode]string{{H2: true}: tt.plain, {H2: true, TLS: true}: tt.secure, {}: tt.oldPlain, {TLS: true}: tt.oldSecure}
			servertest.Run(t, servertest.WithH2(servertest.ModesOf(servertest.NetHTTP)), func(t *testing.T, m servertest.Mode) {
				s := servertest.Start(t, m, poolSite(nil), func(s *ramjet.Server) { s.Protocols = poolProtocols(true, m.H2, m.H2) })
				call := poolNew(t, m, client.Config{Protocols: tt.protocols}).get(s.URL("/"))
				if want := wants[servertest.Mode{H2: m.H2, TLS: m.TLS}]; want == none {
					_ = call.wantUnsent("", nil)
				} else if call.want(200, "ok"); call.resp.Proto() != want {
					t.Errorf("spoke %s, want %s", call.resp.Proto(), want)
				}
			})
		})
	}
}

func TestH2ServerThatSpeaksSomethingElse(t *testing.T) {
	for name, greeting := range map[string]string{
		"HTTP/1":     "HTTP/1.1 400 Bad Request\r\n\r\n",
		"PING first": "\x00\x00\x08\x06\x00\x00\x00\x00\x0012345678",
		"nothing":    "",
	} {
		h2Run(t, name, client.Config{}, func(t *testing.T, s *h2Script) {
			call := s.post(s.url, strings.NewReader("x"))
			conn := s.acceptSilently()
			_, err := conn.Read(make([]byte, 1000))
			poolMust(t, err)
			_, _ = io.WriteString(conn, greeting)
			_ = conn.Close()
			if err := call.wantUnsent(client.PhaseDial, nil); !strings.Contains(err.Error(), "HTTP/2") {
				t.Errorf("got %v", err)
			}
			s.awaitOpen(0)
		})
	}
}

func TestH2StreamIsFreeOnceItsResponseHasBeenRead(t *testing.T) {
	servertest.Run(t, servertest.H2(poolHTTP1Modes()), func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, poolSite(nil), h2StreamLimit(1))
		var dials atomic.Int64
		c := poolNew(t, m, client.Config{Timeout: servertest.Patience, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			dials.Add(1)
			return poolDial(ctx, network, addr)
		}})
		for range 2000 {
			resp, err := c.Get(t.Context(), s.URL("/"))
			poolMust(t, err)
			_, err = resp.Bytes()
			poolMust(t, err)
		}
		if dials.Load() != 1 {
			t.Errorf("one request after another took %d connections", dials.Load())
		}
	})
}
