package ramjet_test

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2RequestsMatchNetHTTP(t *testing.T) {
	large := st.Payload(100_000)
	dialogues := []h2Dialogue{
		{name: "plain"},
		{name: "query and escapes", ask: asks("GET", "/a%2Fb/%41+?x=1&y=%20")},
		{name: "dots and slashes", ask: asks("GET", "//a/../b/?")},
		{name: "unknown method", ask: asks("m-Search!", "/")},
		{name: "HEAD", ask: asks("HEAD", "/")},
		{name: "OPTIONS star", ask: asks("OPTIONS", "*")},
		{name: "OPTIONS star for the handler", ask: asks("OPTIONS", "*"), configure: func(s *ramjet.Server) { s.DisableGeneralOptionsHandler = true }},
		{name: "no authority", ask: opens(":method: GET", ":scheme: https", ":path: /")},
		{name: "repeated and empty fields", ask: asks("GET", "/", "x-a: 1", "x_b: ", "x-a: 2, 3", "te: trailers", "priority: u=1")},
		{name: "cookie crumbs", ask: asks("GET", "/", "cookie: a=1", "x: y", "cookie: b=2; c=3", "cookie: d=4")},
		{name: "head with CONTINUATION", ask: asks("GET", "/"+large[:20_000], "large: "+large, "last: 1")},
		{name: "body", ask: posts("body")},
		{name: "body of declared length", ask: posts(large, "content-length: 100000")},
		{name: "empty body", ask: posts("")},
		{name: "empty body of declared length", ask: posts("", "content-length: 0")},
		{name: "POST that ends with its head", ask: asks("POST", "/")},
		{name: "declared trailers", ask: func(p *st.Peer) *st.Stream {
			return p.Post("/", "trailer: sum, extra, missing").Send("body").End("sum: 1", "sum: 2", "extra: 3")
		}},
		{name: "trailers after a declared length of 0", ask: func(p *st.Peer) *st.Stream {
			return p.Post("/", "trailer: sum", "content-length: 0").End("sum: 1")
		}},
		{name: "trailers with CONTINUATION", ask: func(p *st.Peer) *st.Stream { return p.Post("/", "trailer: large").End("large: " + large) }},
		{name: "padding", ask: func(p *st.Peer) *st.Stream {
			s := p.Post("/", "content-length: 4")
			_ = p.Framer.WriteDataPadded(s.ID, true, []byte("body"), make([]byte, 200))
			return s
		}},
		{name: "CONNECT", ask: func(p *st.Peer) *st.Stream {
			return p.Open(false, ":method: CONNECT", ":authority: other:443").Send("tunnel").End()
		}},
		{name: "100-continue", ask: func(p *st.Peer) *st.Stream {
			s := p.Post("/", "expect: 100-continue")
			p.Until("100 Continue", func() bool { return len(s.Interim) > 0 })
			return s.Send("body").End()
		}},
	}
	for i := range dialogues {
		dialogues[i].handle = describeRequest
	}
	matchNetHTTP2(t, dialogues)
}

func TestH2BodiesMatchNetHTTP(t *testing.T) {
	unsent := func(fields ...string) func(*st.Peer) *st.Stream {
		return func(p *st.Peer) *st.Stream { return p.Post("/", fields...) }
	}
	matchNetHTTP2(t, []h2Dialogue{
		{name: "refused before 100 Continue", ask: unsent("expect: 100-continue"), handle: func(c *call) { c.status(403) }},
		{name: "answered before it is sent", ask: unsent(), handle: func(c *call) { c.write("early") }},
		{name: "closed, then read", ask: unsent(), handle: func(c *call) { c.note(c.r.Body.Close()); _, err := c.r.Body.Read(make([]byte, 1)); c.note(err != nil) }},
		{name: "over MaxBytesReader", ask: posts("body and more"), handle: func(c *call) {
			c.r.Body = http.MaxBytesReader(c.ResponseWriter, c.r.Body, 4)
			c.read()
		}},
		{name: "form", ask: posts("a=1", "content-type: application/x-www-form-urlencoded"), handle: func(c *call) { c.write(c.r.FormValue("a")) }},
		{name: "full duplex", handle: func(c *call) { echoStream(c.ResponseWriter, c.r) }, ask: func(p *st.Peer) *st.Stream {
			return p.Post("/").Await(0).Send("one").Await(3).Send("two").Await(6).End()
		}},
		{name: "read deadline", ask: unsent(), handle: func(c *call) {
			c.note(c.control().SetReadDeadline(time.Now().Add(time.Millisecond)))
			c.read().write("late").note(c.r.Context().Err())
		}},
		{name: "read deadline in the past", ask: unsent(), handle: func(c *call) { c.note(c.control().SetReadDeadline(time.Unix(1, 0))); c.read() }},
		{name: "context values", handle: func(c *call) {
			_, server := c.r.Context().Value(http.ServerContextKey).(*http.Server)
			_, local := c.r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
			c.note(server, local, c.r.Context().Value(hookKey("conn")))
		}, configure: func(s *ramjet.Server) {
			s.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
				return context.WithValue(ctx, hookKey("conn"), 1)
			}
		}},
	})
}
