package client_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet/client"
)

func TestH2MalformedResponseFailsOnlyItsStream(t *testing.T) {
	head := func(fields ...string) func(*h2Peer, uint32) {
		return func(p *h2Peer, id uint32) { p.headers(id, false, fields...) }
	}
	begun := func(length string, then func(*h2Peer, uint32)) func(*h2Peer, uint32) {
		return func(p *h2Peer, id uint32) {
			p.headers(id, false, ":status", "200", "content-length", length)
			p.data(id, false, "abc")
			then(p, id)
		}
	}
	reset := func(code http2.ErrCode) func(*h2Peer, uint32) {
		return func(p *h2Peer, id uint32) { p.must(p.WriteRSTStream(id, code)) }
	}
	for name, send := range map[string]func(*h2Peer, uint32){
		"no status":           head("server", "x"),
		"status not a number": head(":status", "2xx"),
		"status too long":     head(":status", "0200"),
		"status 101":          head(":status", "101"),
		"two statuses":        head(":status", "200", ":status", "200"),
		"status not first":    head("server", "x", ":status", "200"),
		"request's field":     head(":status", "200", ":path", "/"),
		"upper-case name":     head(":status", "200", "Server", "x"),
		"line break in value": head(":status", "200", "server", "x\r\ny: z"),
		"transfer-encoding":   head(":status", "200", "transfer-encoding", "chunked"),
		"negative length":     head(":status", "200", "content-length", "-1"),
		"two lengths":         head(":status", "200", "content-length", "1", "content-length", "2"),
		"head too large":      head(":status", "200", "big", strings.Repeat("x", 5000)),
		"DATA first":          func(p *h2Peer, id uint32) { p.data(id, true, "x") },
		"interim that ends":   func(p *h2Peer, id uint32) { p.headers(id, true, ":status", "103") },
		"length but no body":  func(p *h2Peer, id uint32) { p.headers(id, true, ":status", "200", "content-length", "1") },
		"endless interims": func(p *h2Peer, id uint32) {
			for range 200 {
				p.headers(id, false, ":status", "103")
			}
		},
		"body too short":        begun("5", func(p *h2Peer, id uint32) { p.data(id, true, "") }),
		"body too long":         begun("5", func(p *h2Peer, id uint32) { p.data(id, true, "def") }),
		"trailers too soon":     begun("5", func(p *h2Peer, id uint32) { p.headers(id, true, "sum", "1") }),
		"status in trailers":    begun("3", func(p *h2Peer, id uint32) { p.headers(id, true, ":status", "200") }),
		"trailers that go on":   begun("3", head("sum", "1")),
		"cut by a reset":        begun("5", reset(http2.ErrCodeInternal)),
		"cut by NO_ERROR":       begun("5", reset(http2.ErrCodeNo)),
		"cut by REFUSED_STREAM": begun("5", reset(http2.ErrCodeRefusedStream)),
	} {
		h2Run(t, name, client.Config{MaxResponseHeaderBytes: 4096}, func(t *testing.T, s *h2Script) {
			bystander := s.get(s.url)
			p := s.accept()
			other := p.request()
			call := s.get(s.url)
			send(p, p.request())
			if err := call.wantError("", nil); !err.Sent || !strings.Contains(err.Error(), "http2: ") {
				t.Errorf("got %v, with Sent %t", err, err.Sent)
			}
			p.ok(other, bystander)
		})
	}
}

func TestH2ConnectionErrorIsReportedAndDropsTheConnection(t *testing.T) {
	raw := func(kind http2.FrameType, flags http2.Flags, id uint32, payload string) func(*h2Peer) error {
		return func(p *h2Peer) error { return p.WriteRawFrame(kind, flags, id, []byte(payload)) }
	}
	for _, tt := range []struct {
		name string
		send func(*h2Peer) error
		code http2.ErrCode
	}{
		{"push", raw(http2.FramePushPromise, http2.FlagPushPromiseEndHeaders, 1, "\x00\x00\x00\x02"), http2.ErrCodeProtocol},
		{"unopened stream", raw(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 99, "\x88"), http2.ErrCodeProtocol},
		{"server's stream", raw(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 2, "\x88"), http2.ErrCodeProtocol},
		{"stray CONTINUATION", raw(http2.FrameContinuation, 0, 1, ""), http2.ErrCodeProtocol},
		{"bad HPACK", raw(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 1, "\xff\x7f"), http2.ErrCodeCompression},
		{"short PING", raw(http2.FramePing, 0, 0, "x"), http2.ErrCodeFrameSize},
		{"window overflow", func(p *h2Peer) error { return p.WriteWindowUpdate(0, 1<<31-1) }, http2.ErrCodeFlowControl},
		{"push enabled", func(p *h2Peer) error { return p.WriteSettings(http2.Setting{ID: http2.SettingEnablePush, Val: 1}) }, http2.ErrCodeProtocol},
	} {
		h2Run(t, tt.name, client.Config{}, func(t *testing.T, s *h2Script) {
			call := s.get(s.url)
			p := s.accept()
			p.request()
			p.must(tt.send(p))
			if got := h2Await[*http2.GoAwayFrame](p).ErrCode; got != tt.code {
				t.Errorf("GOAWAY has %v, want %v", got, tt.code)
			}
			if err := call.wantError(client.PhaseResponse, nil); !strings.Contains(err.Error(), tt.code.String()) {
				t.Errorf("%v does not name %v", err, tt.code)
			}
			s.warm()
			s.awaitOpen(1)
		})
	}
}

func TestH2BodyCutWithItsConnectionIsAnError(t *testing.T) {
	h2Run(t, "no length", client.Config{}, func(t *testing.T, s *h2Script) {
		p := s.warm()
		call := s.get(s.url)
		id := p.request()
		p.headers(id, false, ":status", "200")
		p.data(id, false, "abc")
		p.sync()
		p.must(p.conn.Close())
		_ = call.wantError(client.PhaseBody, io.ErrUnexpectedEOF)
		s.wantDials(1)
	})
}

func TestH2UnusualResponsesAreAccepted(t *testing.T) {
	h2Run(t, "interim, CONTINUATION, padding and unknown frames", client.Config{}, func(t *testing.T, s *h2Script) {
		big := strings.Repeat("~", 40<<10)
		call := s.start(&client.Request{URL: s.url, Header: http.Header{"Big": {big}}})
		p := s.accept()
		request := h2Await[*http2.MetaHeadersFrame](p)
		echoed := ""
		for _, f := range request.Fields {
			if f.Name == "big" {
				echoed = f.Value
			}
		}
		id := request.StreamID
		p.headers(id, false, ":status", "103", "link", "</a>")
		p.must(p.WriteRawFrame(0xee, 0, id, []byte("?")))
		block := p.encode(":status", "200", "big", echoed)
		p.must(p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, PadLength: 3}))
		for len(block) > 0 {
			n := min(len(block), 1000)
			p.must(p.WriteContinuation(id, n == len(block), block[:n]))
			block = block[n:]
		}
		p.must(p.WriteDataPadded(id, false, []byte("ok"), make([]byte, 9)))
		p.data(id, true, "")
		if call.want(200, "ok"); call.resp.Header("Big") != big || call.resp.Header("Link") != "" {
			t.Errorf("Big has %d bytes, and Link is %q", len(call.resp.Header("Big")), call.resp.Header("Link"))
		}
	})
	for method, status := range map[string]int{"HEAD": 200, "GET": 304} {
		h2Run(t, method+" with a length and no body", client.Config{}, func(t *testing.T, s *h2Script) {
			call := s.start(&client.Request{Method: method, URL: s.url})
			p := s.accept()
			p.headers(p.request(), true, ":status", strconv.Itoa(status), "content-length", "9", "content-encoding", "gzip")
			call.want(status, "")
		})
	}
}
