package client_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

const (
	okLine      = "HTTP/1.1 200 OK\r\n"
	chunkedHead = okLine + "Transfer-Encoding: chunked\r\n\r\n"
)

var framings = []struct {
	name, method, wire string
	status             int
	body, x, trailer   string
	hangUp, dropped    bool // by the server; by the client
}{
	{name: "length", wire: okWith("hello"), status: 200, body: "hello"},
	{name: "empty", wire: okWith(""), status: 200},
	{name: "length twice", wire: okLine + "Content-Length: 2\r\ncontent-length: 2\r\n\r\nhi", status: 200, body: "hi"},
	{name: "chunked", wire: chunkedHead + "2;a=b\r\nhe\r\n03\r\nllo\r\n0\r\n\r\n", status: 200, body: "hello"},
	{name: "trailer", wire: okLine + "Trailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nsum: 1\r\n\r\n", status: 200, body: "a", trailer: "1"},
	{name: "unannounced trailer", wire: chunkedHead + "0\r\nSum: 1\r\n\r\n", status: 200, trailer: "1"},
	{name: "chunked and length", wire: okLine + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n", status: 200, body: "hi", dropped: true},
	{name: "until close", wire: okLine + "\r\nhello", status: 200, body: "hello", hangUp: true},
	{name: "connection close", wire: okLine + "Connection: close\r\nContent-Length: 2\r\n\r\nhi", status: 200, body: "hi", dropped: true},
	{name: "1.0", wire: "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi", status: 200, body: "hi", dropped: true},
	{name: "1.0 until close", wire: "HTTP/1.0 200 OK\r\n\r\nhi", status: 200, body: "hi", hangUp: true},
	{name: "1.0 keep-alive", wire: "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\nhi", status: 200, body: "hi"},
	{name: "folded", wire: okLine + "x: a \r\n  b\r\n\tc\r\nContent-Length: 0\r\n\r\n", status: 200, x: "a b c"},
	{name: "bare LF and no reason", wire: "HTTP/1.1 599\nX: a\nContent-Length: 2\n\nhi", status: 599, body: "hi", x: "a"},
	{name: "interim", wire: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nX: early\r\n\r\n" + okWith("hi"), status: 200, body: "hi"},
	{name: "HEAD", method: "HEAD", wire: okLine + "Content-Encoding: gzip\r\nContent-Length: 20\r\n\r\n", status: 200},
	{name: "HEAD chunked", method: "HEAD", wire: chunkedHead, status: 200},
	{name: "204", wire: "HTTP/1.1 204 No Content\r\nContent-Encoding: gzip\r\n\r\n", status: 204},
	{name: "304", wire: "HTTP/1.1 304 Not Modified\r\nContent-Encoding: gzip\r\nContent-Length: 20\r\n\r\n", status: 304},
}

func TestResponseFraming(t *testing.T) {
	for _, tt := range framings {
		for split, step := range map[string]int{"whole": len(tt.wire), "bytewise": 1} {
			t.Run(tt.name+"/"+split, func(t *testing.T) {
				each(t, plainModes, allWays, func(r *rig) {
					url := r.script(func(s scripted) {
						s.request()
						for i := 0; i < len(tt.wire); i += step {
							s.send(tt.wire[i : i+step])
						}
						if !tt.hangUp {
							s.answer("reused")
						}
					})
					c := r.client(client.Config{})
					resp := c.want(client.Request{Method: tt.method, URL: url}, tt.status, tt.body)
					if x, sum := resp.header.Get("X"), resp.trailer("Sum"); x != tt.x || sum != tt.trailer {
						r.Errorf("header %q and trailer %q, want %q and %q", x, sum, tt.x, tt.trailer)
					}
					next := "reused"
					if tt.hangUp || tt.dropped {
						next = "fresh"
					}
					c.want(get(url), 200, next)
				})
			})
		}
	}
}

func TestMalformedResponses(t *testing.T) {
	for _, tt := range []struct{ name, wire, says string }{
		{"another protocol", "SSH-2.0", "status line"},
		{"version", "HTTP/2.0 200 OK\r\n\r\n", "status line"},
		{"status", "HTTP/1.1 20 OK\r\n\r\n", "status line"},
		{"no colon", okLine + "secret\r\n\r\n", "header name"},
		{"space before colon", okLine + "Content-Length : 0\r\n\r\n", "header name"},
		{"bare CR", okLine + "X: secret\rb\r\n\r\n", "header value"},
		{"folded first line", okLine + " X: a\r\n\r\n", "folding"},
		{"negative length", okLine + "Content-Length: -1\r\n\r\n", "Content-Length"},
		{"lengths differ", okLine + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "Content-Length"},
		{"coding", okLine + "Transfer-Encoding: gzip, chunked\r\n\r\n", "transfer encoding"},
		{"chunk size", chunkedHead + "x\r\n", "chunk size"},
		{"chunk too long", chunkedHead + "1\r\nabc\r\n", "CRLF"},
		{"unasked 101", "HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n", "without being asked"},
		{"large head", okLine + "X: " + strings.Repeat("a", 2000), "too large"},
		{"endless interims", strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 100), "too large"},
		{"large trailer", chunkedHead + "0\r\nX: " + strings.Repeat("a", 20<<10), "too large"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			each(t, plainModes, allWays, func(r *rig) {
				dropped := make(chan string, 1)
				url := r.script(func(s scripted) { s.request(); s.send(tt.wire); dropped <- s.rest() })
				c := r.client(client.Config{MaxResponseHeaderBytes: 1000})
				resp, _, err := c.fetch(get(url + "/?secret"))
				if err == nil || !strings.Contains(err.Error(), tt.says) {
					r.Fatalf("got %v, want an error about %q", err, tt.says)
				}
				if resp == nil {
					r.wantError(err, client.PhaseResponse, true)
				} else if !r.roundTrip {
					r.wantError(err, client.PhaseBody, true)
				}
				servertest.Receive(r.T, dropped, "the connection to be dropped")
				c.want(get(url), 200, "fresh")
			})
		})
	}
}

func TestResponseCutAnywhereIsAnError(t *testing.T) {
	each(t, plainModes[:1], allWays, func(r *rig) {
		for _, wire := range []string{okWith("hello"), chunkedHead + "2\r\nhi\r\n0\r\nA: b\r\n\r\n"} {
			var cuts []func(scripted)
			for n := 1; n < len(wire); n++ {
				cuts = append(cuts, func(s scripted) { s.request(); s.send(wire[:n]) })
			}
			url, c := r.script(cuts...), r.client(client.Config{})
			for n := range cuts {
				if _, _, err := c.fetch(get(url)); !errors.Is(err, io.ErrUnexpectedEOF) {
					r.Errorf("%q: got %v, want an unexpected EOF", wire[:n+1], err)
				}
			}
		}
	})
}

func TestDefaultHeadLimit(t *testing.T) {
	each(t, plainModes[:1], allWays, func(r *rig) {
		sized := func(n int) func(scripted) {
			return func(s scripted) { s.request(); s.send(okLine + "X: " + strings.Repeat("a", n) + "\r\n\r\n") }
		}
		url, c := r.script(sized(1<<20-100), sized(1<<20)), r.client(client.Config{})
		if n := len(c.want(get(url), http.StatusOK, "").header.Get("X")); n != 1<<20-100 {
			r.Errorf("the header has %d bytes", n)
		}
		_, _, err := c.fetch(get(url))
		r.wantError(err, client.PhaseResponse, true)
	})
}
