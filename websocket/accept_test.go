package websocket_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/internal/ws"
	"github.com/ramjet/ramjet/websocket"
)

func TestHandshake(t *testing.T) {
	opts := &websocket.Options{Origins: []string{"https://*.friend.test"}, Subprotocols: []string{"v2", "v1"}}
	r := ramjet.NewRouter()
	r.GET("/native", func(c *ramjet.Context) error {
		c.SetHeader("Set-Cookie", "a=b")
		c.SetHeader("Content-Type", "text/plain")
		_, err := websocket.Upgrade(c, opts)
		return err
	})
	r.Mount("/plain", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "a=b")
		_, _ = websocket.Accept(w, r, opts)
	}))
	with := func(fields ...string) string { return servertest.Get("PATH", slices.Concat(upgradeFields, fields)...) }
	changed := func(from, to string) string { return strings.Replace(with(), from, to, 1) }
	tests := map[string]struct {
		request      string
		status       int
		field, value string
	}{
		"accepted":                {with(), 101, "Sec-WebSocket-Accept", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="},
		"the handler's header":    {with(), 101, "Set-Cookie", "a=b"},
		"no content":              {with(), 101, "Content-Type", ""},
		"compression is off":      {with(), 101, "Sec-WebSocket-Extensions", ""},
		"the server's preference": {with("Sec-WebSocket-Protocol: v0, v1", "Sec-WebSocket-Protocol: v2"), 101, "Sec-WebSocket-Protocol", "v2"},
		"no common subprotocol":   {with("Sec-WebSocket-Protocol: V1"), 101, "Sec-WebSocket-Protocol", ""},
		"own origin":              {with("Origin: https://test"), 101, "Upgrade", "websocket"},
		"allowed origin":          {with("Origin: https://www.friend.test"), 101, "Upgrade", "websocket"},
		"other origin":            {with("Origin: https://other.test"), 403, "Upgrade", ""},
		"other port":              {with("Origin: https://test:8443"), 403, "Upgrade", ""},
		"opaque origin":           {with("Origin: null"), 403, "Upgrade", ""},
		"two origins":             {with("Origin: https://test", "Origin: https://other.test"), 403, "Upgrade", ""},
		"no upgrade":              {servertest.Get("PATH"), 426, "Upgrade", "websocket"},
		"old version":             {changed(": 13", ": 8"), 426, "Sec-Websocket-Version", "13"},
		"HEAD":                    {changed("GET", "HEAD"), 405, "Allow", "GET"},
		"HTTP/1.0":                {changed("HTTP/1.1", "HTTP/1.0"), 400, "Upgrade", ""},
		"short key":               {changed("dGhl", ""), 400, "Upgrade", ""},
		"a body":                  {with("Content-Length: 1") + "x", 400, "Upgrade", ""},
	}
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, r)
		for name, tt := range tests {
			for _, path := range []string{"/native", "/plain"} {
				c := s.Dial()
				c.Send(strings.Replace(tt.request, "PATH", path, 1))
				if head, err := servertest.ReadHead(c.Reader); err != nil || head.Status != tt.status || strings.Join(head.Header[tt.field], ",") != tt.value {
					t.Errorf("%s at %s: got %v, %v", name, path, head, err)
				}
			}
		}
	})
}

func TestOnlyOwnOriginIsAllowedByDefault(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := serve(t, m, nil, echo)
		for origin, allowed := range map[string]bool{"https://test": true, "http://test": !m.TLS, "https://a.test": false} {
			c := s.Dial()
			c.Send(servertest.Get("/", append(slices.Clone(upgradeFields), "Origin: "+origin)...))
			if head, err := servertest.ReadHead(c.Reader); err != nil || (head.Status == 101) != allowed {
				t.Errorf("%s: got %v, %v", origin, head, err)
			}
		}
	})
}

func TestMistakenOptionsAreLogged(t *testing.T) {
	s := serve(t, servertest.Mode{Impl: servertest.Auto}, &websocket.Options{Origins: []string{"example.com"}}, echo)
	c := s.Dial()
	c.Send(servertest.Get("/", upgradeFields...))
	c.Expect(500, "Internal Server Error\n")
	s.Log.Await(t, "is not an origin")
}

func TestFramesSentWithTheHandshake(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		long, last := servertest.Payload(20_000), frame(ws.Text, "last")
		p := connect(t, serve(t, m, nil, echo), frame(ws.Text, "first"), frame(ws.Ping, "p"), frame(ws.Binary, long), last[:3])
		p.expect(ws.Text, "first")
		p.expect(ws.Pong, "p")
		p.expect(ws.Binary, long)
		p.Send(last[3:])
		p.expect(ws.Text, "last")
	})
}

func TestPlainHandlerThatWatchesItsContext(t *testing.T) {
	everywhere(t, func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				_ = echo(ctx, conn)
			}
		}))
		p := connect(t, s, frame(ws.Text, "early"))
		p.expect(ws.Text, "early")
		p.Send(frame(ws.Text, "late") + closeFrame(1000, ""))
		p.CloseWrite()
		p.expect(ws.Text, "late")
		p.expectClose(1000)
	})
}
