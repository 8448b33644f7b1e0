package ramjet_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestServerKeptRequestsNeverChange(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		view := func(r *http.Request, query string, h http.Header) string {
			return fmt.Sprint(r.Method, r.RequestURI, r.URL, r.Host, r.RemoteAddr, r.Header, r.Trailer, query, h)
		}
		checks := make(chan func(), 40)
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			query, h := r.URL.Query().Get("q"), w.Header()
			h.Set("Q", query)
			then := view(r, query, h)
			checks <- func() {
				if now := view(r, query, h); now != then {
					t.Errorf("was %s\nnow %s", then, now)
				}
			}
		}))
		for range 4 {
			c := s.Dial()
			for range cap(checks) / 4 {
				id := fmt.Sprintf("%02d", len(checks))
				c.Send(st.Head("M"+id, "/"+id+"?q="+id, "N"+id+": "+id, "Transfer-Encoding: chunked") + "0\r\nT: " + id + "\r\n\r\n")
				c.Expect(200, "")
			}
			c.Hangup()
		}
		for len(checks) > 0 {
			(<-checks)()
		}
	})
}

// A late call may fail, panic or do nothing, as long as it stays away from
// the requests that follow.
func TestServerStaleWriterAndBodyTouchNoOtherRequest(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(http.ResponseWriter, *http.Request){
		"Read":        func(_ http.ResponseWriter, r *http.Request) { _, _ = r.Body.Read(make([]byte, 100)) },
		"Close":       func(_ http.ResponseWriter, r *http.Request) { _ = r.Body.Close() },
		"Header":      func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Stale", "1") },
		"WriteHeader": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(500) },
		"Write":       func(w http.ResponseWriter, _ *http.Request) { say(w, st.Payload(50_000)) },
		"WriteString": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "stale") },
		"ReadFrom": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.(io.ReaderFrom).ReadFrom(strings.NewReader("stale"))
		},
		"Flush":  func(w http.ResponseWriter, _ *http.Request) { flushNow(w) },
		"Hijack": func(w http.ResponseWriter, _ *http.Request) { _, _, _ = http.NewResponseController(w).Hijack() },
		"SetReadDeadline": func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).SetReadDeadline(time.Unix(1, 0))
		},
		"SetWriteDeadline": func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
				stale, used := make(chan func(), 1), make(chan struct{}, 1)
				s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Keep") != "" {
						stale <- func() { defer func() { _ = recover() }(); use(w, r) }
						return
					}
					(<-stale)()
					used <- struct{}{}
					body, err := io.ReadAll(r.Body)
					say(w, string(body), err)
				}))
				first := s.Dial()
				for _, second := range []*st.Conn{first, s.Dial()} {
					first.Send(sized("unread", "Keep: 1"))
					first.Expect(200, "")
					if second != first {
						// Only a further response shows that the first request is over.
						first.Send(st.Head("OPTIONS", "*"))
						first.Expect(200, "")
					}
					second.Send(strings.TrimSuffix(sized("body"), "dy"))
					st.Receive(t, used, "the late call to return")
					second.Send("dy")
					if res := second.Expect(200, "body<nil>"); res.Header.Get("Stale") != "" || res.Header.Get("Content-Length") == "" {
						t.Errorf("got\n%v", res)
					}
				}
			})
		})
	}
}

// http.TimeoutHandler and httputil.ReverseProxy both leave such a reader.
func TestServerSurvivesAReadThatOutlastsItsHandler(t *testing.T) {
	t.Parallel()
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		read := make(chan string, 1)
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				go func() { body, _ := io.ReadAll(r.Body); read <- string(body) }()
				time.Sleep(time.Millisecond)
			}
			sayPath(w, r)
		}))
		for i := range 10 {
			c := s.Dial()
			c.Send(strings.TrimSuffix(sized("body"), "dy"))
			time.Sleep(time.Duration(i) * 500 * time.Microsecond)
			say(c, "dy"+st.Get("/next"))
			c.Expect(200, "/")
			if res, err := st.ReadResponse(c.Reader, "GET"); !errors.Is(err, st.ErrNoResponse) && (err != nil || res.Body != "/next") {
				t.Fatalf("got %v, %v; want the next response or a close", res, err)
			}
			if got := st.Receive(t, read, "the read to end"); !strings.HasPrefix("body", got) {
				t.Fatalf("the late reader got %q", got)
			}
		}
	})
}
