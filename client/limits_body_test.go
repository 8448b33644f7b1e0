package client_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestZstdWindowIsBounded(t *testing.T) {
	// RFC 8878, 3.1.1: a window of 2^exponent bytes, and one raw block.
	frame := func(exponent byte) io.Reader {
		return strings.NewReader("\x28\xb5\x2f\xfd\x00" + string([]byte{(exponent - 10) << 3}) + "\x11\x00\x00ok")
	}
	each(t, plainModes[:1], allWays, func(r *rig) {
		url, c := r.serve(echoEncoded)+"?coding=zstd", r.client(client.Config{})
		c.want(post(url, frame(23)), 200, "ok")
		if _, body, err := c.fetch(post(url, frame(24))); err == nil || !strings.Contains(err.Error(), "decoding zstd") {
			r.Errorf("a window of 16 MiB gave %q, %v", body, err)
		}
	})
}

// An offerReader is empty, and records the room that it was offered.
type offerReader struct{ room int }

func (r *offerReader) Read(p []byte) (int, error) { r.room = len(p); return 0, io.ErrUnexpectedEOF }

func TestBytesTrustsContentLengthOnlySoFar(t *testing.T) {
	body := new(offerReader)
	c := poolNew(t, servertest.Mode{}, client.Config{Transport: tripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, ContentLength: 9 << 20, Body: io.NopCloser(body)}, nil
	})})
	if _, err := c.get("http://127.0.0.1/").finish(); err == nil || body.room == 0 || body.room > 1<<20+16<<10 {
		t.Errorf("room for %d bytes was made before any came: %v", body.room, err)
	}
}

func TestLargeBodyClosedUnreadCostsTheConnection(t *testing.T) {
	content := strings.Repeat("a", 300<<10)
	each(t, plainModes, allWays, func(r *rig) {
		for _, wire := range []string{okWith(content), chunkedHead + "4b000\r\n" + content + "\r\n0\r\n\r\n"} {
			url := r.script(func(s scripted) { s.request(); s.send(wire); s.answer("reused") })
			c := r.client(client.Config{})
			c.open(get(url)).Close()
			c.want(get(url), 200, "fresh")
		}
	})
}

func TestUploadThatOutlastsItsResponseCostsTheConnection(t *testing.T) {
	each(t, plainModes, allWays, func(r *rig) {
		dropped := make(chan string, 1)
		url := r.script(func(s scripted) { s.head(); s.send(okWith("early")); dropped <- s.rest() })
		c := r.client(client.Config{})
		c.want(post(url, make(poolStuckBody)), 200, "early")
		servertest.Receive(r.T, dropped, "the connection to be dropped")
		c.want(get(url), 200, "fresh")
	})
}
