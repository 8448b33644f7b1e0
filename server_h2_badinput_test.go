package ramjet_test

import (
	"testing"

	"golang.org/x/net/http2"

	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2MalformedRequestResetsOnlyItsStream(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		p := st.Start(t, m, h2Site(gate)).Peer()
		sibling := p.Get("/hold")
		for name, ask := range map[string]func(*st.Peer) *st.Stream{
			"keep-alive":            asks("GET", "/", "keep-alive: 1"),
			"proxy-connection":      asks("GET", "/", "proxy-connection: close"),
			"transfer-encoding":     asks("GET", "/", "transfer-encoding: chunked"),
			"upgrade":               asks("GET", "/", "upgrade: x"),
			"te":                    asks("GET", "/", "te: gzip"),
			"upper case":            asks("GET", "/", "Name: 1"),
			"line break in a value": asks("GET", "/", "a: 1\r\nb: 2"),
			"space in the method":   asks("GET /", "/"),
			"space in the path":     asks("GET", "/a b"),
			"relative path":         asks("GET", "a"),
			"bad escape":            asks("GET", "/%zz"),
			"two paths":             asks("GET", "/", ":path: /"),
			"unknown pseudo-header": asks("GET", "/", ":other: 1"),
			"late pseudo-header":    opens(":method: GET", ":scheme: https", "a: 1", ":path: /"),
			"no scheme":             opens(":method: GET", ":path: /"),
			"CONNECT with a path":   asks("CONNECT", "/"),
			"host that disagrees":   asks("GET", "/", "host: other"),
			"signed length":         posts("x", "content-length: +1"),
			"two lengths":           posts("x", "content-length: 1", "content-length: 2"),
			"length without a body": asks("POST", "/", "content-length: 1"),
			"short body":            func(p *st.Peer) *st.Stream { return p.Post("/read", "content-length: 2").Data("x", true) },
			"long body":             func(p *st.Peer) *st.Stream { return p.Post("/read", "content-length: 1").Data("xx", false) },
			"pseudo-trailer":        func(p *st.Peer) *st.Stream { return p.Post("/read").End(":path: /") },
			"trailers without end":  func(p *st.Peer) *st.Stream { return p.Post("/read").Headers(false, "a: 1") },
		} {
			if s := ask(p); s.Response().Status != 0 || s.Code != http2.ErrCodeProtocol {
				t.Errorf("%s: got\n%v", name, s)
			}
		}
		gate.Open()
		sibling.Expect(200, "/hold")
	})
}

// A server that closed with input unread would reset the connection, and the peer
// could lose the GOAWAY.
func TestH2ConnectionErrorSendsGoAwayAndDrains(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, h2Site(st.NewGate(t)))
		for _, c := range []struct {
			kind    http2.FrameType
			flags   http2.Flags
			stream  uint32
			payload string
			want    http2.ErrCode
		}{
			{http2.FrameData, 0, 0, "x", http2.ErrCodeProtocol},
			{http2.FrameContinuation, 0, 1, "", http2.ErrCodeProtocol},
			{http2.FramePing, 0, 0, "short", http2.ErrCodeFrameSize},
			{http2.FrameData, 0, 1, st.Payload(16<<10 + 1), http2.ErrCodeFrameSize},
			{http2.FrameHeaders, http2.FlagHeadersEndHeaders, 3, "\xff\x7f", http2.ErrCodeCompression},
			{http2.FrameWindowUpdate, 0, 0, "\x7f\xff\xff\xff", http2.ErrCodeFlowControl},
		} {
			p := s.Peer()
			p.Post("/echo").Await(0)
			_ = p.Framer.WriteRawFrame(c.kind, c.flags, c.stream, []byte(c.payload))
			p.Conn.Send(string(make([]byte, 100_000)))
			p.ExpectClosed(st.GoAway{Last: 1, Code: c.want})
		}
	})
}
