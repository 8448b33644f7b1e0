package ramjet_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/net/http2"

	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2AnnouncesItsConfiguration(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		const defaults = "streams 250, frame 16384, table 4096, windows 1048576 8388608"
		for _, c := range []struct {
			config http.HTTP2Config
			want   string
		}{
			{http.HTTP2Config{}, defaults},
			{http.HTTP2Config{
				MaxConcurrentStreams: -1, MaxReadFrameSize: 100, MaxDecoderHeaderTableSize: 5 << 20,
				MaxReceiveBufferPerStream: -1, MaxReceiveBufferPerConnection: 100,
			}, defaults},
			{http.HTTP2Config{
				MaxConcurrentStreams: 7, MaxReadFrameSize: 20000, MaxDecoderHeaderTableSize: 100,
				MaxReceiveBufferPerStream: 500, MaxReceiveBufferPerConnection: 70000,
			}, "streams 7, frame 20000, table 100, windows 500 70000"},
		} {
			p := st.Start(t, m, sayPath, withHTTP2(c.config)).Peer()
			got := fmt.Sprintf("streams %d, frame %d, table %d, windows %d %d",
				p.Settings[http2.SettingMaxConcurrentStreams], p.Settings[http2.SettingMaxFrameSize],
				p.Settings[http2.SettingHeaderTableSize], p.Settings[http2.SettingInitialWindowSize], p.Window)
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		}
	})
}

func TestH2HonoursMaxReadFrameSize(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, h2Site(nil), withHTTP2(http.HTTP2Config{MaxReadFrameSize: 200_000})).Peer()
		p.Post("/read").Data(st.Payload(200_000), true).Expect(200, "200000")
		p.Post("/read").Data(st.Payload(200_001), true)
		p.ExpectFailure(http2.ErrCodeFrameSize)
	})
}

func TestH2HonoursReceiveBuffers(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, h2Site(st.NewGate(t)), withHTTP2(http.HTTP2Config{MaxReceiveBufferPerStream: 40_000, MaxReceiveBufferPerConnection: 70_000})).Peer()
		p.Post("/hold").Send(st.Payload(40_000)).Data("!", false).ExpectReset(http2.ErrCodeFlowControl)
		p.Post("/hold").Send(st.Payload(40_000))
		p.Sync()
		p.Post("/hold").Send(st.Payload(p.Window)).Data("!", false)
		p.ExpectFailure(http2.ErrCodeFlowControl)
	})
}

func TestH2HonoursMaxDecoderHeaderTableSize(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		p := st.Start(t, m, sayPath, withHTTP2(http.HTTP2Config{MaxDecoderHeaderTableSize: 20_000})).Peer()
		p.Encoder.SetMaxDynamicTableSizeLimit(1 << 20)
		p.Encoder.SetMaxDynamicTableSize(20_000)
		for range 2 {
			askH2(p, "/"+st.Payload(10_000))
		}
		p.Encoder.SetMaxDynamicTableSize(20_001)
		p.Get("/")
		p.ExpectFailure(http2.ErrCodeCompression)
	})
}

func TestH2HonoursMaxEncoderHeaderTableSize(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Repeated", st.Payload(200)) })
		for size, wantIndexed := range map[int]bool{100: false, 4096: true} {
			p := st.Start(t, m, h, withHTTP2(http.HTTP2Config{MaxEncoderHeaderTableSize: size})).Peer()
			for range 3 {
				p.Get("/").Expect(200, "")
			}
			if last := p.Frames[len(p.Frames)-1]; last.Length < 100 != wantIndexed {
				t.Errorf("with a table of %d bytes, a repeated head is %v", size, last)
			}
		}
	})
}

func TestH2HonoursPermitProhibitedCipherSuites(t *testing.T) {
	t.Parallel()
	st.Run(t, st.H2(tlsModes()), func(t *testing.T, m st.Mode) {
		for _, permit := range []bool{false, true} {
			s, config := st.Start(t, m, sayPath, withHTTP2(http.HTTP2Config{PermitProhibitedCipherSuites: permit})), st.H2TLS()
			config.MaxVersion, config.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA}
			p := st.NewPeer(st.Dial(t, s.Addr, config))
			if permit {
				p.Conn.Send(http2.ClientPreface)
				askH2(p.Greet(), "/")
			} else {
				p.ExpectFailure(http2.ErrCodeInadequateSecurity)
			}
		}
	})
}

func TestH2CountsErrors(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		var kinds st.Log
		s := st.Start(t, m, h2Site(nil), withHTTP2(http.HTTP2Config{CountError: func(kind string) { say(&kinds, kind, " ") }}))
		p := s.Peer()
		askH2(p, "/")
		p.Get("/", "Upper: 1").ExpectReset(http2.ErrCodeProtocol)
		_ = p.Framer.WriteData(0, false, nil)
		p.ExpectFailure(http2.ErrCodeProtocol)
		if stats := s.Ramjet.Stats(); kinds.String() != "invalid_header_field wrong_stream_id " || stats.Errors != 2 || stats.Requests != 1 {
			t.Errorf("counted %q and %+v", &kinds, stats)
		}
	})
}
