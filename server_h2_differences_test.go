package ramjet_test

import (
	"net/http"
	"strings"
	"testing"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// Each has a part of the transcript that only Ramjet's has.
func TestH2DiffersFromNetHTTPAsIntended(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		ours string
		h2Dialogue
	}{
		{"reset PROTOCOL_ERROR", h2Dialogue{name: "connection-specific field", ask: asks("GET", "/", "connection: close"), handle: func(*call) {}}},
		{"reset INTERNAL_ERROR", h2Dialogue{name: "body shorter than declared", handle: func(c *call) { c.set("Content-Length", "9").write("half") }}},
		{"hijacker true pusher false", h2Dialogue{name: "Hijack and no Push", handle: func(c *call) {
			_, hijacker := c.ResponseWriter.(http.Hijacker)
			_, pusher := c.ResponseWriter.(http.Pusher)
			c.note("hijacker", hijacker, "pusher", pusher)
		}}},

		// In these, Ramjet does over HTTP/2 what both do over HTTP/1.
		{"handler: true", h2Dialogue{name: "NoBody", handle: func(c *call) { c.note(c.r.Body == http.NoBody) }}},
		{"handler: other map[]", h2Dialogue{
			name: "Host is not in Header", ask: opens(":method: GET", ":scheme: https", ":path: /", "host: other"),
			handle: func(c *call) { c.note(c.r.Host, c.r.Header) },
		}},
		{"map[Sum:[1]]", h2Dialogue{
			name: "undeclared trailers", ask: func(p *st.Peer) *st.Stream { return p.Post("/").End("sum: 1") },
			handle: func(c *call) { c.read(); c.note(c.r.Trailer) },
		}},
		{`body "ab"`, h2Dialogue{name: "content beyond the declared length", handle: func(c *call) { c.set("Content-Length", "2").write("ab").write("c") }}},
		{`A: "1  B: 2"`, h2Dialogue{name: "line breaks become spaces", handle: func(c *call) { c.set("A", "1\r\nB: 2") }}},
	} {
		t.Run(c.name, func(t *testing.T) {
			st.Run(t, st.H2(st.Modes()), func(t *testing.T, m st.Mode) {
				if got := c.play(t, m); strings.Contains(got, c.ours) != (m.Impl != st.NetHTTP) {
					t.Errorf("only Ramjet should have %q; got\n%s", c.ours, got)
				}
			})
		})
	}
}

// The frame is in addition to the 4 KiB that net/http holds too.
func TestH2HoldsAFrameOfContentUntilAFlush(t *testing.T) {
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		first, second := st.NewGate(t), st.NewGate(t)
		content, more := st.Payload(16<<10), st.Payload(4<<10+1)
		p := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			say(w, content)
			first.Hold()
			say(w, more)
			second.Hold()
		})).Peer()
		s := p.Get("/")
		first.Await(1)
		if p.Sync(); len(s.Body) > 0 {
			t.Errorf("%d bytes left early", len(s.Body))
		}
		first.Open()
		s.Await(len(content + more))
		second.Open()
		s.Expect(200, content+more)
	})
}
