package client_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestIdleConnectionIsCheckedBeforeUse(t *testing.T) {
	for name, spoil := range map[string]func(scripted){
		"closed": func(s scripted) { s.Close() },
		"408": func(s scripted) {
			s.send("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
		},
		"unsolicited": func(s scripted) { s.send(okWith("stale")) },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, plainModes, allWays, func(r *rig) {
				for want, req := range map[string]client.Request{
					"fresh":          {},
					"fresh inline":   post("", strings.NewReader(" inline")),
					"fresh streamed": post("", watched(" streamed")),
				} {
					idle, spoilt, after := make(chan struct{}), make(chan struct{}), make(chan string, 1)
					req.URL = r.script(func(s scripted) {
						s.request()
						s.send(okWith("first"))
						r.await(idle)
						spoil(s)
						close(spoilt)
						after <- s.rest()
					})
					c := r.client(client.Config{})
					c.want(get(req.URL), 200, "first")
					close(idle)
					servertest.Receive(r.T, spoilt, "the server")
					c.want(req, 200, want)
					if sent := servertest.Receive(r.T, after, "the connection to be dropped"); sent != "" {
						r.Errorf("the old connection was sent %q", sent)
					}
				}
			})
		})
	}
}

func TestExtraBytesNeverAnswerTheNextRequest(t *testing.T) {
	large := strings.Repeat("a", 100<<10)
	for _, tt := range []struct{ name, method, wire, body string }{
		{"length", "GET", okWith("hi"), "hi"},
		{"large", "GET", okWith(large), large},
		{"chunked", "GET", chunkedHead + "2\r\nhi\r\n0\r\n\r\n", "hi"},
		{"HEAD", "HEAD", okLine + "Content-Length: 43\r\n\r\n", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			each(t, plainModes, allWays, func(r *rig) {
				sent := make(chan struct{})
				url := r.script(func(s scripted) { s.request(); s.send(tt.wire + okWith("stale")); close(sent); s.rest() })
				c := r.client(client.Config{})
				c.want(client.Request{Method: tt.method, URL: url}, 200, tt.body)
				servertest.Receive(r.T, sent, "the server")
				c.want(get(url), 200, "fresh")
			})
		})
	}
}

func TestOnlyIdempotentRequestsAreSentAgain(t *testing.T) {
	swallow := func(s scripted) { s.request() }
	once := func(s scripted) { s.request(); s.send(okWith("first")); s.request() }
	key := http.Header{"Idempotency-Key": {"1"}}
	each(t, plainModes, allWays, func(r *rig) {
		for _, tt := range []struct {
			req    client.Request
			second func(scripted)
			want   string // empty for an error
			dials  int32
		}{
			{req: post("", strings.NewReader("x")), dials: 1},
			{req: post("", nil), dials: 1},
			{req: client.Request{Method: "DELETE"}, dials: 1},
			{want: "fresh", dials: 2},
			{second: swallow, dials: 2},
			{req: client.Request{Method: "POST", Header: key, Body: strings.NewReader("x")}, want: "freshx", dials: 2},
			{req: client.Request{Method: "POST", Header: key, Body: watched("x")}, want: "freshx", dials: 2},
		} {
			scripts := []func(scripted){once}
			if tt.second != nil {
				scripts = append(scripts, tt.second)
			}
			r.dials.Store(0)
			c := r.client(client.Config{})
			tt.req.URL = r.script(scripts...)
			c.want(get(tt.req.URL), 200, "first")
			if tt.want != "" {
				c.want(tt.req, 200, tt.want)
			} else {
				_, _, err := c.fetch(tt.req)
				r.wantError(err, client.PhaseResponse, true)
			}
			r.wantDials(tt.dials)
		}
	})
}

// Close waits only so long for the rest of a body, which a busy machine may exceed.
func TestSmallBodyClosedUnreadKeepsTheConnection(t *testing.T) {
	each(t, plainModes, allWays, func(r *rig) {
		for _, wire := range []string{okWith("hi"), okWith(strings.Repeat("a", 20<<10)), chunkedHead + "2\r\nhi\r\n0\r\n\r\n"} {
			next := ""
			for try := 0; try < 5 && next != "reused"; try++ {
				url := r.script(func(s scripted) { s.request(); s.send(wire); s.answer("reused") })
				c := r.client(client.Config{})
				c.open(get(url)).Close()
				_, next, _ = c.fetch(get(url))
			}
			if next != "reused" {
				r.Errorf("after %.60q the next request got %q", wire, next)
			}
		}
	})
}

func TestUnfinishedBodyCostsTheConnection(t *testing.T) {
	each(t, plainModes, allWays, func(r *rig) {
		for _, length := range []string{"10", "10000000"} {
			url := r.script(func(s scripted) { s.request(); s.send(okLine + "Content-Length: " + length + "\r\n\r\nab"); s.rest() })
			c := r.client(client.Config{})
			c.open(get(url)).Close()
			c.want(get(url), 200, "fresh")
		}
	})
}

func TestRequestThatAsksToClose(t *testing.T) {
	each(t, plainModes, allWays, func(r *rig) {
		url, c := r.script(func(s scripted) { s.answer("first") }), r.client(client.Config{})
		c.want(client.Request{URL: url, Header: http.Header{"Connection": {"close"}}}, 200, "first")
		c.want(get(url), 200, "fresh")
	})
}
