package ramjet_test

import (
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestH2ResponsesMatchNetHTTP(t *testing.T) {
	large, head := st.Payload(100_000), asks("HEAD", "/")
	matchNetHTTP2(t, []h2Dialogue{
		{name: "nothing", handle: func(*call) {}},
		{name: "small", handle: func(c *call) { c.write("one").write("two") }},
		{name: "large", handle: func(c *call) { c.write(large).write("end") }},
		{name: "flushed", handle: func(c *call) { c.write("one").flush().write("two") }},
		{name: "flushed before any content", handle: func(c *call) { c.flush().write("<html>") }},
		{name: "copied", handle: func(c *call) { c.note(io.Copy(c.ResponseWriter, io.LimitReader(strings.NewReader(large), 90_000))) }},
		{name: "second status", handle: func(c *call) { c.status(201).status(500).write("x") }},
		{name: "fields set too late", handle: func(c *call) { c.status(200).set("Late", "1").write("x") }},
		{name: "repeated fields", handle: func(c *call) { c.set("Set-Cookie", "a=1", "Set-Cookie", "b=2", "Empty", "") }},
		{name: "invalid name", handle: func(c *call) { c.set("A B", "1", "Good", "2") }},
		{name: "transfer encoding", handle: func(c *call) { c.set("Transfer-Encoding", "chunked", "Content-Type", "a/b").flush().write("x") }},
		{name: "connection", handle: func(c *call) { c.set("Connection", "keep-alive").write("x") }},
		{name: "own date", handle: func(c *call) { c.set("Date", "then") }},
		{name: "suppressed fields", handle: func(c *call) { c.Header()["Date"], c.Header()["Content-Type"] = nil, nil; c.write("<html>") }},
		{name: "head with CONTINUATION", handle: func(c *call) { c.set("Large", large, "Last", "1").write("x") }},
		{name: "head with CONTINUATION and no body", handle: func(c *call) { c.set("Large", large) }},

		{name: "sniffed", handle: func(c *call) { c.write("<ht").write("ml>") }},
		{name: "encoded content is not sniffed", handle: func(c *call) { c.set("Content-Encoding", "br").write("<html>") }},
		{name: "declared length", handle: func(c *call) { c.set("Content-Length", "100000").write(large) }},
		{name: "declared length, flushed", handle: func(c *call) { c.set("Content-Length", "2").write("a").flush().write("b") }},
		{name: "HEAD", ask: head, handle: func(c *call) { c.write("<html>") }},
		{name: "HEAD of nothing", ask: head, handle: func(*call) {}},
		{name: "HEAD with a length", ask: head, handle: func(c *call) { c.set("Content-Length", "9") }},
		{name: "HEAD, flushed", ask: head, handle: func(c *call) { c.flush().write("x") }},
		{name: "204", handle: func(c *call) { c.status(204).write("x") }},
		{name: "304", handle: func(c *call) { c.set("Etag", `"1"`).status(304).write("x") }},
		{name: "range", ask: asks("GET", "/", "range: bytes=10-40000"), handle: func(c *call) {
			http.ServeContent(c.ResponseWriter, c.r, "a.txt", time.Time{}, strings.NewReader(large))
		}},

		{name: "hints", handle: func(c *call) { c.set("Link", "a").status(103).set("Link", "b").status(103).write("x") }},
		{name: "own 100", handle: func(c *call) { c.status(100).status(102).status(204) }},
		{name: "declared trailers", handle: func(c *call) {
			c.set("Trailer", "Sum, Missing").write("x").flush().set("Sum", "1", "Sum", "2", "Other", "3")
		}},
		{name: "prefixed trailers", handle: func(c *call) { c.write("x").flush().set(http.TrailerPrefix+"Sum", "1") }},
		{name: "trailers without content", handle: func(c *call) { c.set("Trailer", "Sum").flush().set("Sum", "1") }},
		{name: "trailers after a declared length", handle: func(c *call) { c.set("Trailer", "Sum", "Content-Length", "1").write("x").set("Sum", "1") }},
		{name: "trailers never set", handle: func(c *call) { c.set("Trailer", "Sum").write("x").flush() }},
		{name: "trailers with CONTINUATION", handle: func(c *call) { c.write(large).set(http.TrailerPrefix+"Large", large) }},

		{name: "panic", handle: func(c *call) { c.write("x"); panic("fault") }},
		{name: "abort", handle: func(*call) { panic(http.ErrAbortHandler) }},
		{name: "abort after a flush", handle: func(c *call) { c.write("half").flush(); panic(http.ErrAbortHandler) }},
		{name: "Goexit", handle: func(c *call) { c.write("half").flush(); runtime.Goexit() }},
		{name: "invalid status", handle: func(c *call) { c.status(42) }},

		{name: "controller", handle: func(c *call) {
			rc, later := c.control(), time.Now().Add(time.Hour)
			_, _, err := rc.Hijack()
			c.note(err, rc.EnableFullDuplex(), rc.SetReadDeadline(later), rc.SetWriteDeadline(later), rc.SetWriteDeadline(time.Time{}))
		}},
		{name: "write deadline", handle: func(c *call) {
			c.flush().note(c.control().SetWriteDeadline(time.Now().Add(50 * time.Millisecond)))
			<-c.r.Context().Done()
			c.note(floodClient(c) != nil)
		}},
	})
}

func TestH2LogsPanicsButNotAborts(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/abort" {
				panic(http.ErrAbortHandler)
			}
			panic("the fault")
		}))
		p := s.Peer()
		p.Get("/abort").ExpectReset(http2.ErrCodeInternal)
		p.Get("/").ExpectReset(http2.ErrCodeInternal)
		if s.Log.Await(t, "the fault"); strings.Contains(s.Log.String(), http.ErrAbortHandler.Error()) {
			t.Errorf("logged\n%s", s.Log)
		}
	})
}

func TestH2ReportsConnStates(t *testing.T) {
	onH2Servers(t, func(t *testing.T, m st.Mode) {
		var states st.Log
		gate := st.NewGate(t)
		p := st.Start(t, m, holdAt(gate), func(s *ramjet.Server) {
			s.ConnState = func(_ net.Conn, state http.ConnState) { say(&states, state, " ") }
		}).Peer()
		held := p.Get("/hold")
		askH2(p, "/")
		gate.Open()
		held.Expect(200, "/hold")
		states.Await(t, "new active idle active idle ")
		p.Conn.Hangup()
		states.Await(t, "new active idle active idle closed ")
	})
}
