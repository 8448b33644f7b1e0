package ramjet_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2IdleTimeoutSparesBusyConnections(t *testing.T) {
	runTimed(t, st.H2(st.Modes()), func(t testing.TB, m st.Mode, d time.Duration) {
		s := st.Start(t, m, echoStream, func(s *ramjet.Server) { s.IdleTimeout = d })
		busy := s.Peer()
		stream := busy.Post("/").Await(0)
		idle := s.Peer()
		idle.Until("a GOAWAY", func() bool { return len(idle.GoAways) > 0 })
		if busy.Sync(); len(busy.GoAways) > 0 {
			t.Fatal("a connection with an open stream was taken for idle")
		}
		stream.End().Expect(200, "")
		busy.ExpectClosed(st.GoAway{Last: 1})
	})
}

func TestH2PingsDoNotKeepAConnectionFromIdling(t *testing.T) {
	runTimed(t, st.H2(st.Engines()), func(t testing.TB, m st.Mode, d time.Duration) {
		p := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.IdleTimeout = d }).Peer()
		for i := 0; len(p.GoAways) == 0; i++ {
			if time.Sleep(d / 10); i == 100 {
				t.Fatal("the connection is still open")
			}
			before := len(p.Frames)
			p.Ping()
			p.Until("a frame", func() bool { return len(p.Frames) > before })
		}
		p.ExpectClosed(st.GoAway{})
	})
}

func TestH2ReadHeaderTimeoutBoundsPrefaceAndHeads(t *testing.T) {
	runTimed(t, st.H2(st.Engines()), func(t testing.TB, m st.Mode, d time.Duration) {
		s := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.ReadHeaderTimeout = d })
		quiet, halfFrame, halfBlock := s.Peer(), s.Peer(), s.Peer()
		askH2(quiet, "/"+st.Payload(50_000))
		halfFrame.Conn.Send(string(halfFrame.Capture(func() { halfFrame.Get("/") })[:10]))
		_ = halfBlock.Framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
		halfPreface, noSettings := s.Dial(), s.Dial()
		halfPreface.Send(http2.ClientPreface[:10])
		noSettings.Send(http2.ClientPreface)

		halfPreface.Rest()
		noSettings.Rest()
		halfFrame.ExpectFailure(http2.ErrCodeProtocol)
		halfBlock.ExpectFailure(http2.ErrCodeProtocol)
		askH2(quiet, "/")
	})
}

func TestH2ReadAndWriteTimeoutsEndOnlyTheirStream(t *testing.T) {
	runTimed(t, st.H2(st.Modes()), func(t testing.TB, m st.Mode, d time.Duration) {
		result := make(chan error, 1)
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch rc := http.NewResponseController(w); r.URL.Path {
			case "/lifted":
				_, _ = rc.SetReadDeadline(time.Time{}), rc.SetWriteDeadline(time.Time{})
				echoStream(w, r)
			case "/read":
				_, err := io.ReadAll(r.Body)
				result <- err
			case "/write":
				_ = floodClient(w)
			}
		}), func(s *ramjet.Server) { s.ReadTimeout, s.WriteTimeout, s.IdleTimeout = d, 2*d, time.Hour }).Peer(streamWindow(10))
		p.KeepsCredit = true
		lifted, reading, writing := p.Post("/lifted").Await(0), p.Post("/read"), p.Get("/write")
		expectTimeout(t, result)
		reading.Expect(200, "")
		writing.ExpectReset(http2.ErrCodeInternal)
		lifted.Send("body").End().Expect(200, "body")
	})
}

func TestH2PingsAQuietPeerAndDropsADeadOne(t *testing.T) {
	runTimed(t, st.H2(st.Engines()), func(t testing.TB, m st.Mode, d time.Duration) {
		p := st.Start(t, m, sayPath, withHTTP2(http.HTTP2Config{SendPingTimeout: d / 2, PingTimeout: d})).Peer()
		p.Until("several pings", func() bool { return len(p.Pings) == 4 })
		askH2(p, "/")
		p.IgnoresPings = true
		p.AwaitClose()
	})
}

func TestH2WriteByteTimeoutDropsAPeerThatDoesNotRead(t *testing.T) {
	runTimed(t, st.H2(st.Engines()), func(t testing.TB, m st.Mode, d time.Duration) {
		result := make(chan error, 1)
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { result <- floodClient(w) }),
			withHTTP2(http.HTTP2Config{WriteByteTimeout: d})).Peer(streamWindow(1 << 30))
		p.Grant(1 << 30)
		p.Get("/")
		_ = st.Receive(t, result, "the handler's write to fail")
	})
}
