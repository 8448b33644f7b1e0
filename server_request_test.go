package ramjet_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// describeRequest notes all that a handler can see of its request.
func describeRequest(c *call) {
	r := c.r
	c.note("line", r.Method, st.Abridge(r.RequestURI), r.Proto, r.ProtoMajor, r.ProtoMinor)
	u := *r.URL
	u.User = nil
	c.note("URL", st.Abridge(fmt.Sprintf("%+v", u)), r.URL.User)
	c.note("host", r.Host, "close", r.Close)
	c.note("header", st.Abridge(fmt.Sprintf("%q", r.Header)), "nil", r.Header == nil)
	c.note("length", r.ContentLength, "codings", r.TransferEncoding, "NoBody", r.ProtoMajor == 1 && r.Body == http.NoBody)
	c.note("unset", r.GetBody == nil, r.Form == nil, r.Response == nil, r.Pattern, r.Context().Err())
	host, _, err := net.SplitHostPort(r.RemoteAddr)
	c.note("remote", host, err)
	if r.TLS != nil {
		c.note("TLS", r.TLS.HandshakeComplete, r.TLS.Version, r.TLS.ServerName, r.TLS.NegotiatedProtocol)
	}
	c.note("trailer before", r.Trailer, "nil", r.Trailer == nil)
	c.read().note("trailer after", st.Abridge(fmt.Sprint(r.Trailer)), "nil", r.Trailer == nil)
	c.note(r.Body.Read(make([]byte, 1)))
	c.note("close", r.Body.Close())
}

func wellFormedRequests() []dialogue {
	var fields []string
	for i := range 200 {
		fields = append(fields, fmt.Sprintf("f%d: %d", i%150, i))
	}
	dialogues := []dialogue{
		{name: "plain"},
		{name: "query", send: st.Get("/a/b?x=1&y=%20;z")},
		{name: "empty query", send: st.Get("/a?")},
		{name: "two question marks", send: st.Get("/a?b?")},
		{name: "escapes", send: st.Get("/It's%20great/a%2Fb/%41+")},
		{name: "bad escape in the query", send: st.Get("/?%zz")},
		{name: "characters that need escaping", send: st.Get(`/é"<>[]{}|\^` + "`")},
		{name: "sub-delimiters", send: st.Get("/!$&'()*+,;=:@~")},
		{name: "dots and slashes", send: st.Get("//a/../b/./")},
		{name: "fragment", send: st.Get("/a#b?c#d")},
		{name: "long target", send: st.Get("/" + st.Payload(20_000))},
		{name: "absolute form", send: st.Get("http://user:pw@other:81/a?b")},
		{name: "absolute form without a path", send: st.Get("HTTP://other")},
		{name: "CONNECT", send: st.Head("CONNECT", "other:443")},
		{name: "CONNECT without Host", send: "CONNECT other:443 HTTP/1.1\r\n\r\n"},
		{name: "CONNECT to a path", send: st.Head("CONNECT", "/rpc")},
		{name: "OPTIONS star", send: st.Head("OPTIONS", "*")},
		{name: "OPTIONS star with a body", send: st.Head("OPTIONS", "*", "Content-Length: 1") + "x"},
		{name: "OPTIONS star for the handler", send: st.Head("OPTIONS", "*"), configure: func(s *ramjet.Server) { s.DisableGeneralOptionsHandler = true }},
		{name: "GET star", send: st.Get("*")},
		{name: "unknown method", send: st.Head("m-Search!", "/")},
		{name: "1.0", send: "GET / HTTP/1.0\r\n\r\n"},
		{name: "1.0 keep-alive with a body", send: "POST / HTTP/1.0\r\nHost: h\r\nConnection: keep-alive\r\nContent-Length: 1\r\n\r\nx"},
		{name: "1.2", send: "GET / HTTP/1.2\r\nHost: h\r\n\r\n"},
		{name: "bare LF", send: "GET / HTTP/1.1\nHost: h\nA: 1\n\n"},
		{name: "empty Host", send: "GET / HTTP/1.1\r\nHost:\r\n\r\n"},
		{name: "IPv6 Host", send: "GET / HTTP/1.1\r\nhOST: [::1]:80\r\n\r\n"},
		{name: "close", send: st.Get("/", "Connection: close")},
		{name: "upgrade to h2c", send: st.Get("/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: ")},
		{name: "names made canonical", send: st.Get("/", "x-a-b: 1", "USER-AGENT: 2", "x_y: 3", "etag: 4", "a1b-2c: 5")},
		{name: "repeated fields", send: st.Get("/", "A: 1", "Cookie: a=1", "a: 2, 3", "Cookie: b=2")},
		{name: "white space and high bytes", send: st.Get("/", "A:1", "B: \t 2 \t 3 \t", "C:", "D: \xff\x80")},
		{name: "Pragma", send: st.Get("/", "Pragma: no-cache")},
		{name: "200 fields", send: st.Get("/", fields...)},
		{name: "5000-byte Cookie", send: st.Get("/", "Cookie: a="+st.Payload(5000))},
		{name: "POST without a length", send: st.Head("POST", "/")},
		{name: "length of zero", send: sized("")},
		{name: "length", send: sized("body")},
		{name: "length on GET", send: st.Get("/", "Content-Length: 1") + "x"},
		{name: "length repeated", send: sized("body", "Content-Length: 4")},
		{name: "length with leading zeros", send: st.Head("POST", "/", "Content-Length: 004") + "body"},
		{name: "length of 1 MB", send: sized(st.Payload(1e6))},
		{name: "Trailer field without chunks", send: sized("body", "Trailer: A")},
		{name: "no chunks", send: chunked(lastChunk)},
		{name: "chunks", send: chunked(chunk("one") + chunk("\r\n0\r\n\r\n") + "00A\r\n0123456789\r\n000\r\n\r\n")},
		{name: "coding in capitals", send: st.Head("POST", "/", "transfer-encoding: CHUNKED") + chunk("x") + lastChunk},
		{name: "chunk extensions", send: chunked("1;a\r\nx\r\n1;a=b;c=\"d;e\"\r\ny\r\n0;z=1\r\n\r\n")},
		{name: "large and tiny chunks", send: chunked(chunk(st.Payload(200_000)) + strings.Repeat(chunk("x"), 5000) + lastChunk)},
		{name: "declared trailers", send: chunked(chunk("x")+"0\r\na: 1\r\nA: 2\r\n\r\n", "Trailer: a, B")},
		{name: "undeclared trailer", send: chunked(chunk("x") + "0\r\nA: 1\r\n\r\n")},
		{name: "pipeline", send: sized("one") + chunked(chunk("two")+"0\r\nT: 1\r\n\r\n", "A: 1") + st.Get("/three"), finals: 3},
		{name: "CRLF after a POST", send: sized("one") + "\r\n" + st.Get("/two"), finals: 2},
	}
	for i := range dialogues {
		dialogues[i].handle = describeRequest
	}
	return dialogues
}

func TestServerPresentsRequestsLikeNetHTTP(t *testing.T) { matchNetHTTP(t, wellFormedRequests()) }

func TestServerPresentsRequestsSentBytewiseLikeNetHTTP(t *testing.T) {
	dialogues := slices.DeleteFunc(wellFormedRequests(), func(d dialogue) bool { return len(d.send) > 500 })
	for i := range dialogues {
		dialogues[i].bytewise = true
	}
	matchNetHTTP(t, dialogues)
}

func TestServerResumesARequestSplitAnywhere(t *testing.T) {
	t.Parallel()
	request := chunked("3;e\r\none\r\n0\r\nT: 1\r\n\r\n")
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			say(w, r.Host, string(body), r.Trailer, err)
		})).Dial()
		for i := 1; i < len(request); i++ {
			c.Send(request[:i])
			time.Sleep(time.Millisecond) // makes it likely, not necessary, that the halves are read apart
			c.Send(request[i:])
			c.Expect(200, "testonemap[T:[1]] <nil>")
		}
	})
}

func TestServerHandlesRequestBodiesLikeNetHTTP(t *testing.T) {
	ignore := func(c *call) { c.note(c.r.URL.Path) }
	limit := func(c *call) {
		c.r.Body = http.MaxBytesReader(c.ResponseWriter, c.r.Body, 4)
		c.read()
	}
	form := "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b--\r\n"
	matchNetHTTP(t, []dialogue{
		{name: "ignored", send: sized(st.Get("/inner")), handle: ignore},
		{name: "ignored chunks", send: chunked(chunk(st.Get("/inner")) + "0\r\nT: 1\r\n\r\n"), handle: ignore},
		{name: "ignored 200 kB", send: sized(st.Payload(200_000)), handle: ignore},
		{name: "ignored 300 kB", send: sized(st.Payload(300_000)), handle: ignore},
		{name: "ignored 300 kB of chunks", send: chunked(chunk(st.Payload(300_000)) + lastChunk), handle: ignore},
		{name: "half read", send: sized("body"), handle: func(c *call) { c.note(io.ReadFull(c.r.Body, make([]byte, 2))) }},
		{name: "empty read", send: sized("body"), handle: func(c *call) { c.note(c.r.Body.Read(nil)); c.read() }},
		{name: "read after Close", send: sized("body"), handle: func(c *call) { c.note(c.r.Body.Close(), c.r.Body.Close()); c.read() }},
		{name: "300 kB closed unread", send: sized(st.Payload(300_000)), handle: func(c *call) { c.note(c.r.Body.Close()) }},
		{name: "replaced", send: sized("body"), handle: func(c *call) { c.r.Body = http.NoBody }},
		{name: "read after a write", send: sized("body"), handle: func(c *call) { c.write("x").read() }},
		{name: "read after a flush", send: sized("body"), handle: func(c *call) { c.flush().read() }},
		{name: "read after a flush in full duplex", send: sized("body"), handle: func(c *call) {
			c.note(c.control().EnableFullDuplex())
			c.flush().read()
		}},
		{name: "request changed by the handler", send: sized("body"), handle: func(c *call) {
			c.r.Header.Set("Connection", "close")
			c.r.Close, c.r.URL = true, nil
			c.write("x")
		}},
		{name: "appending to a field leaves the next alone", send: st.Get("/", "A: 1", "B: 2", "C: 3"), handle: func(c *call) {
			c.r.Header.Add("A", "x")
			c.r.Header.Add("B", "y")
			c.note(c.r.Header)
		}},
		{name: "cut within a chunk", send: chunked("9\r\nbody"), halfClose: true, handle: func(c *call) { c.read() }},
		{name: "cut between chunks", send: chunked(chunk("body")), halfClose: true, handle: func(c *call) { c.read() }},
		{name: "half-closed after the body", send: sized("body"), halfClose: true, handle: func(c *call) { c.read().write("x") }},
		{name: "half-closed after a pipeline", send: st.Get("/a") + st.Get("/b"), finals: 2, halfClose: true, handle: ignore},
		{name: "MaxBytesReader within its limit", send: sized("body"), handle: limit},
		{name: "MaxBytesReader far over its limit", send: sized(st.Payload(300_000)), handle: limit},
		{name: "form", send: sized("a=1&b=2", "Content-Type: application/x-www-form-urlencoded"), handle: func(c *call) { c.note(c.r.ParseForm(), c.r.PostForm) }},
		{name: "multipart form", send: sized(form, "Content-Type: multipart/form-data; boundary=b"), handle: func(c *call) { c.note(c.r.FormValue("a")) }},
	})
}
