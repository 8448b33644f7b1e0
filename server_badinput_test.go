package ramjet_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// expectRefusal sends request, with a good one behind it that must go unanswered.
func expectRefusal(t *testing.T, c *st.Conn, request string, status int) {
	t.Helper()
	go say(c, request+st.Get("/next"))
	res := c.Response()
	if res.Status != status || res.Cut || res.Header.Get("Connection") != "close" ||
		res.Header.Get("Date") == "" || res.Header.Get("Content-Length") == "" {
		t.Fatalf("%.100q: want %d with Date, Content-Length and Connection: close, got\n%v", request, status, res)
	}
	c.ExpectClosed()
}

func TestServerRefusesBadHeads(t *testing.T) {
	t.Parallel()
	post := func(fields ...string) string { return st.Head("POST", "/", fields...) + lastChunk }
	for _, tc := range []struct {
		name, send string
		status     int
	}{
		{"length then coding", post("Content-Length: 5", "Transfer-Encoding: chunked"), 400},
		{"coding then length", post("Transfer-Encoding: chunked", "Content-Length: 0"), 400},
		{"differing lengths", post("Content-Length: 5", "Content-Length: 4"), 400},
		{"list of lengths", post("Content-Length: 5, 4"), 400},
		{"length with a plus", post("Content-Length: +5"), 400},
		{"length with a minus", post("Content-Length: -0"), 400},
		{"length in hex", post("Content-Length: 0x5"), 400},
		{"empty length", post("Content-Length:"), 400},
		{"length past int64", post("Content-Length: 9223372036854775808"), 400},
		{"length past uint64", post("Content-Length: 18446744073709551621"), 400},
		{"coding in 1.0", "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n" + lastChunk, 400},
		{"unknown coding", post("Transfer-Encoding: rot13"), 501},
		{"unknown coding before chunked", post("Transfer-Encoding: gzip, chunked"), 501},
		{"identity coding", post("Transfer-Encoding: identity"), 501},
		{"Trailer naming a framing field", post("Transfer-Encoding: chunked", "Trailer: Content-Length"), 400},
		{"no Host", "GET / HTTP/1.1\r\n\r\n", 400},
		{"no Host with an absolute target", "GET http://h/ HTTP/1.1\r\n\r\n", 400},
		{"repeated Host", st.Get("/", "Host: test"), 400},
		{"repeated Host in 1.0", "GET / HTTP/1.0\r\nHost: a\r\nHost: b\r\n\r\n", 400},
		{"Host with a slash", "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", 400},
		{"space before the colon", post("Content-Length : 5"), 400},
		{"tab before the colon", st.Get("/", "A\t: 1"), 400},
		{"no colon", st.Get("/", "A"), 400},
		{"no name", st.Get("/", ": 1"), 400},
		{"high byte in a name", st.Get("/", "é: 1"), 400},
		{"NUL in a value", st.Get("/", "A: 1\x002"), 400},
		{"DEL in a value", st.Get("/", "A: 0123456789\x7f0123456789"), 400},
		{"bare CR in a value", st.Get("/", "A: 1\rB: 2"), 400},
		{"folded line", st.Get("/", "A: 1", " 2"), 400},
		{"space before the first field", "GET / HTTP/1.1\r\n Host: h\r\n\r\n", 400},
		{"bad method", st.Head("G(T", "/"), 400},
		{"no method", st.Head("", "/"), 400},
		{"no target", st.Get(""), 400},
		{"relative target", st.Get("a/b"), 400},
		{"space in the target", st.Get("/a b"), 400},
		{"control byte in the target", st.Get("/a?\x01"), 400},
		{"bad escape in the path", st.Get("/%zz"), 400},
		{"version in lower case", "GET / http/1.1\r\nHost: h\r\n\r\n", 400},
		{"version of two digits", "GET / HTTP/1.10\r\nHost: h\r\n\r\n", 400},
		{"unsupported version", "GET / HTTP/3.0\r\nHost: h\r\n\r\n", 505},
		{"unknown expectation", post("Content-Length: 5", "Expect: miracles"), 417},
		{"head past the default limit", st.Get("/", "A: "+strings.Repeat("a", 1<<20+10_000)), 431},
	} {
		t.Run(tc.name, func(t *testing.T) {
			st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
				s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if sayPath(w, r); r.URL.Path != "/good" {
						t.Errorf("the handler ran for %s %s", r.Method, r.RequestURI)
					}
				}))
				c := s.Dial()
				c.Send(st.Get("/good"))
				c.Expect(200, "/good")
				expectRefusal(t, c, tc.send, tc.status)
			})
		})
	}
}

func TestServerRefusesBadChunks(t *testing.T) {
	t.Parallel()
	for name, framing := range map[string]string{
		"size not hex":         "g\r\nx\r\n" + lastChunk,
		"no size":              "\r\nx\r\n" + lastChunk,
		"signed size":          "+1\r\nx\r\n" + lastChunk,
		"negative size":        "-1\r\nx\r\n" + lastChunk,
		"size with 0x":         "0x1\r\nx\r\n" + lastChunk,
		"space before size":    " 1\r\nx\r\n" + lastChunk,
		"size overflows":       "10000000000000001\r\nx\r\n" + lastChunk,
		"bare LF after size":   "1\nx\r\n" + lastChunk,
		"bare LF in extension": "1;a\nb\r\nx\r\n" + lastChunk,
		"bare LF after data":   "1\r\nx\n" + lastChunk,
		"data past its size":   "1\r\nxyz\r\n" + lastChunk,
		"endless extension":    "1;" + strings.Repeat("a", 100_000) + "\r\nx\r\n" + lastChunk,
		"bad trailer":          "0\r\nno colon\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
				s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Do") == "flush" {
						_ = http.NewResponseController(w).EnableFullDuplex()
						flushNow(w)
					}
					if r.Header.Get("Do") != "ignore" {
						if _, err := io.ReadAll(r.Body); err == nil {
							t.Error("the body was read without error")
						}
					}
					say(w, "fine")
				}))
				expectRefusal(t, s.Dial(), chunked(chunk("ok")+framing, "Do: read"), 400)
				expectRefusal(t, s.Dial(), chunked(chunk("ok")+framing, "Do: ignore"), 400)

				// Once the response has gone out, all that is left is to close.
				c := s.Dial()
				go say(c, chunked(chunk("ok")+framing, "Do: flush")+st.Get("/next"))
				if res := c.Response(); res.Status != 200 {
					t.Errorf("got\n%v", res)
				}
				c.ExpectClosed()
			})
		})
	}
}

func TestServerLimitsTheHead(t *testing.T) {
	t.Parallel()
	const limit = 1000 + 4096 // with net/http's slack
	head := func(size int) string { return st.Get("/", "A: "+strings.Repeat("a", size-len(st.Get("/", "A: ")))) }
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, sayPath, func(s *ramjet.Server) { s.MaxHeaderBytes = 1000 })
		for _, tc := range []struct {
			name, send string
			status     int
		}{
			{"at the limit", head(limit), 200},
			{"one byte over", head(limit + 1), 431},
			{"small head, large body", sized(st.Payload(2 * limit)), 200},
			{"endless target", "GET /" + st.Payload(2*limit), 431},
			{"endless fields", "GET / HTTP/1.1\r\n" + strings.Repeat("A: 1\r\n", limit), 431},
		} {
			c := s.Dial()
			c.Send(tc.send)
			if res := c.Response(); res.Status != tc.status {
				t.Errorf("%s: want %d, got\n%v", tc.name, tc.status, res)
			}
		}
		c := st.Start(t, m, sayPath).Dial()
		c.Send(head(1 << 20))
		c.Expect(200, "/")
	})
}

func TestServerSkipsEmptyLinesBeforeARequest(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, sayPath).Dial()
		for _, empty := range []string{"\r\n", "\r\n\r\n\r\n", "\n"} {
			c.Send(empty + st.Get("/a") + empty)
			c.Expect(200, "/a")
		}
	})
}

func TestServerDropsAHeadCutShort(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, sayPath).Dial()
		c.Send(strings.TrimSuffix(st.Get("/"), "\r\n"))
		c.CloseWrite()
		if rest := c.Rest(); rest != "" && !strings.HasPrefix(rest, "HTTP/1.1 400 ") {
			t.Errorf("got %q, want silence or 400", rest)
		}
	})
}

func TestServerNeverTakesAnIgnoredBodyForARequest(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/inner" {
				t.Error("a body was served as a request")
			}
			if r.Header.Get("Duplex") != "" {
				_ = http.NewResponseController(w).EnableFullDuplex()
			}
			sayPath(w, r)
		}))
		for _, copies := range []int{10, 5000, 30_000} {
			body := strings.Repeat(st.Get("/inner"), copies)
			requests := []string{sized(body), chunked(chunk(body) + lastChunk), sized(body, "Expect: 100-continue")}
			if m.Impl != st.NetHTTP { // which can panic over a body left unread in full duplex
				requests = append(requests, sized(body, "Duplex: 1"), chunked(chunk(body)+lastChunk, "Duplex: 1"))
			}
			for _, request := range requests {
				c := s.Dial()
				go say(c, request+st.Get("/next"))
				c.Expect(200, "/")
				if res, err := st.ReadResponse(c.Reader, "GET"); !errors.Is(err, st.ErrNoResponse) && (err != nil || res.Body != "/next") {
					t.Errorf("after %.80q: got %v, %v; want the next response or a close", request, res, err)
				}
			}
		}
	})
}

func TestServerPanicCostsOneRequest(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		var cancelled atomic.Int64
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			go func() { <-r.Context().Done(); cancelled.Add(1) }()
			switch r.URL.Path {
			case "/panic":
				panic("boom")
			case "/goexit":
				runtime.Goexit()
			}
			sayPath(w, r)
		}))
		bystander := s.Dial()
		const rounds = 20 // more than an engine has workers to spare
		for i := range rounds {
			c := s.Dial()
			c.Send(st.Get([]string{"/panic", "/goexit"}[i%2]))
			c.ExpectClosed()
			askPath(t, bystander, fmt.Sprint("/", i))
		}
		st.Eventually(t, "every context to be cancelled", func() bool { return cancelled.Load() == 2*rounds })
	})
}
