package client_test

import (
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet/client"
)

func TestH2AnnouncesItsDefaultBounds(t *testing.T) {
	s := h2NewScript(t, false, client.Config{})
	s.get(s.url)
	p := s.accept()
	settings := h2Await[*http2.SettingsFrame](p)
	stream, _ := settings.Value(http2.SettingInitialWindowSize)
	list, _ := settings.Value(http2.SettingMaxHeaderListSize)
	if conn := h2Await[*http2.WindowUpdateFrame](p).Increment + 1<<16 - 1; stream != 4<<20 || conn != 1<<30 || list != 1<<20 {
		t.Errorf("windows of %d and %d, and a list of %d", stream, conn, list)
	}
}

func TestH2PutsAtMostAThousandStreamsOnAConnection(t *testing.T) {
	s := h2NewScript(t, false, client.Config{})
	p := s.warm(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 5000})
	s.getMany(1000, s.url)
	for range 1000 {
		p.request()
	}
	s.wantDials(1)
	s.warm()
	s.wantDials(2)
}

func TestH2EndsAServersFloods(t *testing.T) {
	for name, send := range map[string]func(p *h2Peer, id uint32, first bool) error{
		"PING":       func(p *h2Peer, _ uint32, _ bool) error { return p.WritePing(true, [8]byte{}) },
		"empty DATA": func(p *h2Peer, id uint32, _ bool) error { return p.WriteData(id, false, nil) },
		"CONTINUATION": func(p *h2Peer, id uint32, first bool) error {
			if first {
				return p.WriteHeaders(http2.HeadersFrameParam{StreamID: id})
			}
			return p.WriteContinuation(id, false, nil)
		},
	} {
		h2Run(t, name, client.Config{}, func(t *testing.T, s *h2Script) {
			call := s.get(s.url)
			p := s.accept()
			id := p.request()
			p.headers(id, false, ":status", "200")
			for i := 0; i < 5000 && send(p, id, i == 0) == nil; i++ {
			}
			if err := call.wantError("", nil); !strings.Contains(err.Error(), "ENHANCE_YOUR_CALM") {
				t.Errorf("got %v", err)
			}
			s.awaitOpen(0)
		})
	}
}
