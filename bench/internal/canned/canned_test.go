//go:build linux

package canned

import (
	"bytes"
	"slices"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet/bench/internal/frames"
)

func TestEachRequestIsAnsweredHoweverItIsSplit(t *testing.T) {
	reply := Reply{Type: "text/plain", Body: "the body"}
	h2 := frames.Frame{Type: http2.FrameSettings}.Append([]byte(http2.ClientPreface))
	for _, stream := range []uint32{1, 3, 5} {
		h2 = frames.Frame{Type: http2.FrameHeaders, Stream: stream, Payload: []byte("fields")}.Append(h2)
	}
	for name, tt := range map[string]struct {
		begin func() answerer
		in    []byte
	}{
		"HTTP/1.1": {reply.http1(), bytes.Repeat([]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), 3)},
		"HTTP/2":   {reply.http2(), h2},
	} {
		for size := 1; size <= len(tt.in); size++ {
			c, out := conn{answer: tt.begin()}, []byte(nil)
			for piece := range slices.Chunk(tt.in, size) {
				out = c.take(piece, out)
			}
			if n := bytes.Count(out, []byte(reply.Body)); n != 3 {
				t.Errorf("%s in pieces of %d: %d answers, want 3", name, size, n)
			}
		}
	}
}
