package ramjet_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// Every way of framing a body, for every kind of request that bears on framing.
func TestServerFramesResponsesLikeNetHTTP(t *testing.T) {
	requests := map[string]string{
		"GET":                 st.Get("/"),
		"HEAD":                st.Head("HEAD", "/"),
		"GET close":           st.Get("/", "Connection: close"),
		"GET 1.0":             "GET / HTTP/1.0\r\n\r\n",
		"GET 1.0 keep-alive":  "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
		"HEAD 1.0 keep-alive": "HEAD / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n",
	}
	handlers := map[string]func(*call){
		"nothing":          func(*call) {},
		"2048 bytes":       func(c *call) { c.write(st.Payload(2048)) },
		"2049 bytes":       func(c *call) { c.write(st.Payload(2049)) },
		"100 kB":           func(c *call) { c.write(st.Payload(100_000)) },
		"flushed":          func(c *call) { c.write("one").flush().write("two") },
		"declared":         func(c *call) { c.set("Content-Length", "6").write("one").flush().write("two") },
		"under its length": func(c *call) { c.set("Content-Length", "6").write("one") },
		"204":              func(c *call) { c.set("Content-Length", "1", "Content-Type", "a/b").status(204).write("x") },
		"304": func(c *call) {
			c.set("Content-Length", "1", "Content-Type", "a/b", "Etag", `"e"`).status(304).write("x")
		},
		"says close":      func(c *call) { c.set("Connection", "close").write("x") },
		"says keep-alive": func(c *call) { c.set("Connection", "keep-alive").write("x") },
		"says chunked":    func(c *call) { c.set("Transfer-Encoding", "chunked").write("x") },
		"trailer":         func(c *call) { c.set("Trailer", "Sum").write("x").set("Sum", "1") },
	}
	var dialogues []dialogue
	for request, send := range requests {
		for response, handle := range handlers {
			dialogues = append(dialogues, dialogue{name: request + "," + response, send: send, handle: handle})
		}
	}
	matchNetHTTP(t, dialogues)
}

func TestServerWritesBodiesLikeNetHTTP(t *testing.T) {
	matchNetHTTP(t, []dialogue{
		{name: "small writes share a length", handle: func(c *call) { c.write("a").write("b").write("c") }},
		{name: "small writes pass 2048", handle: func(c *call) { c.write(st.Payload(2048)).write("b") }},
		{name: "many writes", handle: func(c *call) {
			for i := range 400 {
				say(c, st.Payload(i))
			}
		}},
		{name: "writes around 32 KiB", handle: func(c *call) {
			c.write(st.Payload(32<<10 - 1)).write("a").write(st.Payload(32 << 10)).write(st.Payload(32<<10 + 1))
		}},
		{name: "WriteString", handle: func(c *call) { c.note(io.WriteString(c.ResponseWriter, "<html>")) }},
		{name: "buffer reused after Write", handle: func(c *call) {
			for _, size := range []int{10, 3000, 70_000} {
				p := []byte(st.Payload(size))
				c.note(c.Write(p))
				clear(p)
			}
		}},
		{name: "empty write", handle: func(c *call) { c.write("").status(404) }},
		{name: "empty write between chunks", handle: func(c *call) { c.write("a").flush().write("").flush().write("b") }},
		{name: "flush alone", handle: func(c *call) { c.flush().flush() }},
		{name: "flushed 204", handle: func(c *call) { c.status(204).flush().write("") }},
		{name: "205 may have a body", handle: func(c *call) { c.status(205).write("x") }},
		{name: "304 says chunked", handle: func(c *call) { c.set("Transfer-Encoding", "chunked").status(304) }},
		{name: "over its length at once", handle: func(c *call) { c.set("Content-Length", "2").write("abc") }},
		{name: "over its length later", handle: func(c *call) { c.set("Content-Length", "2").write("ab").write("c") }},
		{name: "length of zero", handle: func(c *call) { c.set("Content-Length", "0") }},
		{name: "length and no body", handle: func(c *call) { c.set("Content-Length", "5") }},
		{name: "large declared body", handle: func(c *call) { c.set("Content-Length", "300000").write(st.Payload(300_000)) }},
		{name: "length and chunked", handle: func(c *call) { c.set("Content-Length", "1", "Transfer-Encoding", "chunked").write("x") }},
		{name: "identity coding", handle: func(c *call) { c.set("Transfer-Encoding", "identity").write("x") }},
		{name: "identity coding with length", handle: func(c *call) { c.set("Transfer-Encoding", "identity", "Content-Length", "1").write("x") }},
		{name: "gzip coding", handle: func(c *call) { c.set("Transfer-Encoding", "gzip").write("x") }},
		{name: "nil length means chunked", handle: func(c *call) { c.Header()["Content-Length"] = nil; c.write("x") }},
	})
}

func TestServerSniffsLikeNetHTTP(t *testing.T) {
	matchNetHTTP(t, []dialogue{
		{name: "HTML", handle: func(c *call) { c.write("<!DOCTYPE html><p>") }},
		{name: "PNG", handle: func(c *call) { c.write("\x89PNG\r\n\x1a\n" + st.Payload(5000)) }},
		{name: "across writes", handle: func(c *call) { c.write("<ht").write("ml>") }},
		{name: "across a small and a large write", handle: func(c *call) { c.write("<ht").write("ml>" + st.Payload(50_000)) }},
		{name: "only up to the flush", handle: func(c *call) { c.write("<ht").flush().write("ml>") }},
		{name: "not after an empty flush", handle: func(c *call) { c.flush().write("<html>") }},
		{name: "after WriteHeader", handle: func(c *call) { c.status(404).write("<html>") }},
		{name: "declared type", handle: func(c *call) { c.set("Content-Type", "a/b").write("<html>") }},
		{name: "empty type", handle: func(c *call) { c.set("Content-Type", "").write("<html>") }},
		{name: "nil type", handle: func(c *call) { c.Header()["Content-Type"] = nil; c.write("<html>") }},
		{name: "encoded", handle: func(c *call) { c.set("Content-Encoding", "gzip").write("<html>") }},
		{name: "empty encoding", handle: func(c *call) { c.set("Content-Encoding", "").write("<html>") }},
	})
}

func TestServerWritesHeadersLikeNetHTTP(t *testing.T) {
	matchNetHTTP(t, []dialogue{
		{name: "unnamed status", handle: func(c *call) { c.status(599) }},
		{name: "highest status", handle: func(c *call) { c.status(999) }},
		{name: "second WriteHeader", handle: func(c *call) { c.status(201).status(500).write("x") }},
		{name: "repeated field", handle: func(c *call) { c.set("Set-Cookie", "b=1", "Set-Cookie", "a=2") }},
		{name: "case of names kept", handle: func(c *call) { c.Header()["x-lower"] = []string{"1"} }},
		{name: "empty and nil values", handle: func(c *call) { c.set("Empty", "").Header()["Nil"] = nil }},
		{name: "values trimmed", handle: func(c *call) { c.set("A", " \t a \t b \t ", "B", "é") }},
		{name: "CR and LF in values", handle: func(c *call) {
			c.set("A", "a\r\nB: b", "C", "c\r\n\r\nbody", "D", "\nd\r", "Content-Type", "a/b\nE: e")
		}},
		{name: "invalid names dropped", handle: func(c *call) { c.set("A\r\nB", "1", "C D", "2", "E:", "3", "", "4", "Ok", "5") }},
		{name: "100 kB of fields", handle: func(c *call) { c.set("A", st.Payload(50_000), "B", st.Payload(50_000)).write("x") }},
		{name: "own Date", handle: func(c *call) { c.set("Date", "Mon, 02 Jan 2006 15:04:05 GMT") }},
		{name: "nil Date", handle: func(c *call) { c.Header()["Date"] = nil }},
		{name: "Connection replaced when closing", send: st.Get("/", "Connection: close"), handle: func(c *call) { c.set("Connection", "other") }},
		{name: "close among other tokens", send: st.Get("/", "Connection: a, Close"), handle: func(*call) {}},
		{name: "set after WriteHeader", handle: func(c *call) { c.set("A", "1").status(200).set("A", "2", "B", "3", "Content-Type", "a/b").write("x") }},
		{name: "first set after WriteHeader", handle: func(c *call) { c.status(200).set("A", "1").write("x") }},
		{name: "set after Write", handle: func(c *call) { c.write("x").set("Content-Length", "9", "Connection", "close") }},
		{name: "changed in place after WriteHeader", handle: func(c *call) {
			h := c.set("A", "1", "B", "2").Header()
			c.status(200)
			h["A"][0] = "changed"
			delete(h, "B")
		}},
		{name: "map is left as the handler set it", handle: func(c *call) { c.set("A", "1").write("x").flush().note(c.Header()) }},
		{name: "nothing carries over", send: st.Get("/a") + st.Get("/b"), finals: 2, handle: func(c *call) {
			if c.note(c.Header()); c.r.URL.Path == "/a" {
				c.set("A", "1", "Trailer", "T").status(201).write("x").set("T", "1")
			}
		}},
		{name: "Error", handle: func(c *call) { http.Error(c.set("Content-Length", "1"), "no", http.StatusForbidden) }},
		{name: "Redirect", handle: func(c *call) { http.Redirect(c, c.r, "elsewhere", http.StatusFound) }},
		{name: "optional interfaces", handle: func(c *call) {
			_, ok := c.ResponseWriter.(interface {
				http.Flusher
				http.Hijacker
				io.ReaderFrom
				io.StringWriter
				CloseNotify() <-chan bool
				FlushError() error
			})
			c.note(ok)
		}},
	})
}

func TestServerSendsTrailersLikeNetHTTP(t *testing.T) {
	const late = http.TrailerPrefix + "Late"
	matchNetHTTP(t, []dialogue{
		{name: "several", handle: func(c *call) {
			c.set("Trailer", "a, B", "Trailer", "C").write("x").set("A", "1", "A", "2", "C", "3", "D", "4")
		}},
		{name: "no body", handle: func(c *call) { c.set("Trailer", "A").status(200).set("A", "1") }},
		{name: "never set", handle: func(c *call) { c.set("Trailer", "A").write("x") }},
		{name: "set before the body", handle: func(c *call) { c.set("Trailer", "A", "A", "1").write("x") }},
		{name: "forbidden names", handle: func(c *call) {
			c.set("Trailer", "Content-Length, Host").write("x").set("Content-Length", "1", "Host", "h")
		}},
		{name: "with a length", handle: func(c *call) { c.set("Trailer", "A", "Content-Length", "1").write("x").set("A", "1") }},
		{name: "CR and LF", handle: func(c *call) { c.set("Trailer", "A").write("x").set("A", "1\r\n\r\nHTTP/1.1 200 OK") }},
		{name: "prefix before the body", handle: func(c *call) { c.set(late, "1").write("x") }},
		{name: "prefix after a flush", handle: func(c *call) { c.write("x").flush().set(late, "1") }},
		{name: "prefix after a short body", handle: func(c *call) { c.write("x").set(late, "1") }},
		{name: "prefix after a long body", handle: func(c *call) { c.write(st.Payload(3000)).set(late, "1") }},
	})
}

func TestServerSendsInterimResponsesLikeNetHTTP(t *testing.T) {
	expecting := st.Head("POST", "/", "Expect: 100-continue", "Content-Length: 4")
	matchNetHTTP(t, []dialogue{
		{name: "early hints", handle: func(c *call) { c.set("Link", "</a>").status(103).set("Link", "</b>").status(103).write("x") }},
		{name: "without framing fields", handle: func(c *call) { c.set("Content-Length", "1").status(102).write("x") }},
		{name: "then nothing", handle: func(c *call) { c.status(103) }},
		{name: "too late", handle: func(c *call) { c.status(200).status(103) }},
		{name: "sent at once", send: st.Head("POST", "/", "Content-Length: 4"), then: "body", handle: func(c *call) { c.status(102).read() }},
		{name: "101 is final", handle: func(c *call) { c.set("Connection", "Upgrade", "Upgrade", "x").status(101).write("x") }},
		{name: "continue on read", send: expecting, then: "body", handle: func(c *call) { c.set("A", "1").read().note(c.r.Header) }},
		{name: "continue for chunks", send: chunked("", "Expect: 100-Continue"), then: chunk("body") + lastChunk, handle: func(c *call) { c.read() }},
		{name: "continue by hand", send: expecting, then: "body", handle: func(c *call) { c.status(100).read() }},
		{name: "continue after hints", send: expecting + "body", handle: func(c *call) { c.status(103).read() }},
		{name: "no continue without a read", send: expecting, then: "body", handle: func(c *call) { c.status(401) }},
		{name: "no continue after the status", send: expecting + "body", handle: func(c *call) { c.flush().read() }},
		{name: "no continue for an empty body", send: sized("", "Expect: 100-continue"), handle: func(c *call) { c.read() }},
		{name: "no continue for 1.0", send: "POST / HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\nx", handle: func(c *call) { c.read() }},
	})
}

func TestServerAbortsLikeNetHTTP(t *testing.T) {
	var dialogues []dialogue
	for name, abort := range map[string]func(*call){
		"panic":           func(*call) { panic("boom") },
		"ErrAbortHandler": func(*call) { panic(http.ErrAbortHandler) },
		"Goexit":          func(*call) { runtime.Goexit() },
	} {
		dialogues = append(dialogues,
			dialogue{name: name + " at once", handle: abort},
			dialogue{name: name + " after a write", handle: func(c *call) { abort(c.write("x")) }},
			dialogue{name: name + " after a chunk", handle: func(c *call) { abort(c.write("x").flush()) }},
			dialogue{name: name + " within a length", handle: func(c *call) { abort(c.set("Content-Length", "2").write("x").flush()) }},
			dialogue{name: name + " in a pipeline", send: st.Get("/a") + st.Get("/abort") + st.Get("/c"), finals: 3, handle: func(c *call) {
				if c.write(c.r.URL.Path); c.r.URL.Path == "/abort" {
					abort(c)
				}
			}},
		)
	}
	for _, code := range []int{0, 99, 1000} {
		dialogues = append(dialogues, dialogue{name: fmt.Sprint("status ", code), handle: func(c *call) { c.status(code) }})
	}
	matchNetHTTP(t, dialogues)
}

func TestServerAbortNeverLooksWhole(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		for _, size := range []int{3000, 20_000, 100_000} {
			c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				say(w, st.Payload(size))
				panic(http.ErrAbortHandler)
			})).Dial()
			c.Send(st.Get("/"))
			if res, err := st.ReadResponse(c.Reader, "GET"); err == nil && !res.Cut {
				t.Errorf("aborted after %d bytes, got\n%v", size, res)
			}
		}
	})
}

// RFC 9110, 15.2. net/http sends them.
func TestServerSendsNoInterimResponseToHTTP10(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			say(w, "final")
		})).Dial()
		c.Send("GET / HTTP/1.0\r\n\r\n")
		c.Expect(200, "final")
	})
}

// RFC 9110, 5.5. net/http sends the NUL.
func TestServerReplacesNULInResponseFields(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		got := dialogue{handle: func(c *call) { c.set("A", "a\x00b", "Trailer", "T").write("x").set("T", "t\x00u") }}.play(t, m)
		if !strings.Contains(got, `header A: "a b"`) || !strings.Contains(got, `trailer T: "t u"`) {
			t.Errorf("got\n%s", got)
		}
	})
}

// net/http sends the invalid field as it stands, when it does not chunk.
func TestServerNeverSendsAnInvalidContentLength(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		for _, length := range []string{"many", "-1", "1, 2"} {
			got := dialogue{handle: func(c *call) { c.set("Content-Length", length).write("body") }}.play(t, m)
			if strings.Contains(got, `"`+length+`"`) || !strings.Contains(got, `body "body"`) {
				t.Errorf("got\n%s", got)
			}
		}
	})
}
