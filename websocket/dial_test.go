package websocket_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ACCEPT\r\n"

// answering returns the URL of a server that sends answer, and then what it has read.
func answering(t *testing.T, answer string) (url string, received <-chan string) {
	input := make(chan string, 1)
	s := servertest.Start(t, servertest.Mode{Impl: servertest.NetHTTP}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Errorf("Hijack: %v", err)
			return
		}
		defer c.Close()
		_, _ = io.WriteString(c, strings.Replace(answer, "ACCEPT", ws.Accept(r.Header.Get("Sec-Websocket-Key")), 1))
		all, _ := io.ReadAll(c)
		input <- string(all)
	}))
	return "ws://" + s.Addr.String(), input
}

func TestDialRefusesAnswers(t *testing.T) {
	for _, tt := range []struct {
		answer, want string
		status       int
		body         string
	}{
		{"HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\nno", "403 Forbidden", 403, "no"},
		{"HTTP/1.1 200 OK\r\n\r\n" + strings.Repeat("x", 5000), "200 OK", 200, strings.Repeat("x", 4096)},
		{"HTTP/1.1 302 Found\r\nLocation: /\r\nContent-Length: 0\r\n\r\n", "302 Found", 302, ""},
		{strings.Replace(switching, "websocket", "other", 1) + "\r\n", "another protocol", 101, ""},
		{strings.Replace(switching, "ACCEPT", "x", 1) + "\r\n", "Accept is wrong", 101, ""},
		{switching + "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n", "extension", 101, ""},
		{switching + "Sec-WebSocket-Extensions: other\r\n\r\n", "extension", 101, ""},
		{switching + "Sec-WebSocket-Protocol: v2\r\n\r\n", "subprotocol", 101, ""},
	} {
		url, received := answering(t, tt.answer)
		url = strings.Replace(url, "//", "//user:secret@", 1)
		conn, resp, err := websocket.Dial(patient(t), url, &websocket.DialOptions{Options: websocket.Options{Subprotocols: []string{"v1"}}})
		if conn != nil || err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "secret") {
			t.Fatalf("want an error with %q, got %v", tt.want, err)
		}
		if body, _ := io.ReadAll(resp.Body); resp.StatusCode != tt.status || string(body) != tt.body {
			t.Errorf("%s: got %d with %.20q", tt.want, resp.StatusCode, body)
		}
		servertest.Receive(t, received, "the connection to close")
	}
}

func TestDialRefusesURLs(t *testing.T) {
	for _, url := range []string{"", "127.0.0.1:1", "ws:///path", "ftp://127.0.0.1:1"} {
		if _, _, err := websocket.Dial(patient(t), url, nil); err == nil || !strings.Contains(err.Error(), "the URL must") {
			t.Errorf("%q: got %v", url, err)
		}
	}
}

func TestDialStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := servertest.Start(t, servertest.Mode{Impl: servertest.Auto}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	if _, _, err := websocket.Dial(ctx, s.URL("/"), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestClientRefusesMaskedFrames(t *testing.T) {
	t.Parallel()
	url, received := answering(t, switching+"\r\n\x81\x05early"+frame(ws.Text, "masked"))
	conn, _, err := websocket.Dial(patient(t), url, nil)
	must(t, err)
	expectMessage(t, conn, text, "early")
	_, _, err = conn.Read(patient(t))
	expectStatus(t, err, websocket.StatusProtocolError)
	sent := []byte(servertest.Receive(t, received, "the connection to close"))
	h, size, _ := (&ws.Receiver{FromClient: true}).Next(sent)
	if ws.Mask(sent[size:], sent[size:], h.Key); h.Opcode != ws.Close || !strings.HasPrefix(string(sent[size:]), "\x03\xea") {
		t.Errorf("the client sent %q", sent)
	}
}

func TestDialThroughTransports(t *testing.T) {
	opts := websocket.Options{Compression: true, Subprotocols: []string{"v1"}}
	onEngines(t, func(t *testing.T, m servertest.Mode) {
		conns := make(chan *websocket.Conn, 1)
		s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != "user" || password != "secret" || r.Host != "app.test" || r.RequestURI != "/a?b" {
				t.Errorf("got %s at %s with %v", r.RequestURI, r.Host, r.Header)
			}
			conn, _ := websocket.Accept(w, r, &opts) // a refusal shows in Dial
			conns <- conn
		}))
		config := servertest.H2TLS() // which must not be used for this
		config.NextProtos = []string{"h2", "http/1.1"}
		newClient := func(cfg client.Config) http.RoundTripper {
			cfg.TLSConfig = config
			c, err := client.New(cfg)
			must(t, err)
			t.Cleanup(func() { _ = c.Close() })
			return c
		}
		for name, transport := range map[string]http.RoundTripper{
			"own":     nil,
			"client":  newClient(client.Config{}),
			"layered": newClient(client.Config{Cache: &cache.Config{}, Coalesce: &coalesce.Config{}, Retry: &retry.Config{}, Breaker: &breaker.Config{}}),
		} {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithCancel(patient(t))
				conn, _, err := websocket.Dial(ctx, strings.Replace(s.URL("/a?b"), "//", "//user:secret@", 1), &websocket.DialOptions{
					Options: opts, Header: http.Header{"host": {"app.test"}}, TLSConfig: config, Transport: transport,
				})
				cancel() // it governs only the handshake
				must(t, err)
				server := servertest.Receive(t, conns, "the handler")
				if conn.Subprotocol() != "v1" || server.Subprotocol() != "v1" {
					t.Errorf("the subprotocols are %q and %q", conn.Subprotocol(), server.Subprotocol())
				}
				expectReadsToSurviveTimeouts(t, conn, server)
				echoed := async(func() error { return echo(t.Context(), server) })
				expectEcho(t, conn, binary, servertest.Payload(100_000))
				must(t, conn.Close(4000, ""))
				expectStatus(t, servertest.Receive(t, echoed, "the server"), 4000)
			})
		}
	})
}
