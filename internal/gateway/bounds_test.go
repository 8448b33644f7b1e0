package gateway

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func TestStandInHasTenSecondsToCatchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cut := func(*http.Request) (*http.Response, error) {
			body := io.MultiReader(strings.NewReader("start"), iotest.ErrReader(io.ErrUnexpectedEOF))
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
		}
		cfg := &Config{Retry: new(retry.Config), Upstreams: []*url.URL{{Scheme: "http", Host: "a.test"}, {Scheme: "http", Host: "b.test"}}}
		start := time.Now()
		if _, err := lt.Get(t.Context(), newBalancer(cfg, lt.Script(cut, lt.Stall()))); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %v", err)
		}
		lt.WantElapsed(t, start, 10*time.Second)
	})
}

// A halfClosing is an end of a pipe that claims to have passed on the end of its output.
type halfClosing struct{ net.Conn }

func (halfClosing) CloseWrite() error { return nil }

// An endedClient is a writer whose connection has no more to send.
type endedClient struct {
	http.ResponseWriter
	conn net.Conn
}

func (w endedClient) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.conn, bufio.NewReadWriter(bufio.NewReader(http.NoBody), bufio.NewWriter(io.Discard)), nil
}

func TestTunnelStaysHalfOpenForFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, client := net.Pipe()
		upstream, _ := net.Pipe()
		defer upstream.Close()
		h, start := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}, time.Now()
		new(Gateway).tunnel(endedClient{conn: conn}, &http.Request{Header: h}, &http.Response{Header: h.Clone(), Body: halfClosing{upstream}})
		lt.WantElapsed(t, start, 5*time.Minute)
		if _, err := client.Read(make([]byte, 1)); err != io.EOF {
			t.Errorf("the client got %v, want the end", err)
		}
	})
}
