package ramjet_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// An h2Dialogue is a handler and a client's part in one stream. Played against a
// server it gives a transcript, which must be the same for Ramjet as for net/http.
type h2Dialogue struct {
	name      string
	ask       func(*st.Peer) *st.Stream // nil: a plain GET
	configure func(*ramjet.Server)
	handle    func(*call)
}

// play returns the transcript of d: the responses and the handler's notes.
// The connection must take another request.
func (d h2Dialogue) play(t *testing.T, m st.Mode) string {
	t.Helper()
	var notes st.Log
	var running sync.Mutex
	s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI == "/probe" {
			sayPath(w, r)
			return
		}
		running.Lock()
		defer running.Unlock()
		d.handle(&call{w, r, &notes})
	}), d.configure)
	if d.ask == nil {
		d.ask = asks("GET", "/")
	}
	p := s.Peer()
	stream := d.ask(p)
	stream.Response()
	st.Eventually(t, "the handler to return", running.TryLock)
	running.Unlock()
	askH2(p, "/probe")
	return stream.String() + notes.String()
}

// matchNetHTTP2 plays each dialogue on every engine and on net/http.
func matchNetHTTP2(t *testing.T, dialogues []h2Dialogue) {
	t.Helper()
	t.Parallel()
	for _, d := range dialogues {
		t.Run(d.name, func(t *testing.T) {
			want := map[st.Mode]string{}
			for _, m := range st.H2(st.ModesOf(st.NetHTTP)) {
				want[m] = d.play(t, m)
			}
			st.Run(t, st.H2(st.Engines()), func(t *testing.T, m st.Mode) {
				if got := d.play(t, m); got != want[m.Oracle()] {
					t.Errorf("- net/http, + Ramjet:\n%s", transcriptDiff(want[m.Oracle()], got))
				}
			})
		})
	}
}

// asks returns the script of a request without a body.
func asks(method, path string, fields ...string) func(*st.Peer) *st.Stream {
	return opens(st.Fields(method, path, fields...)...)
}

func opens(fields ...string) func(*st.Peer) *st.Stream {
	return func(p *st.Peer) *st.Stream { return p.Open(true, fields...) }
}

func posts(body string, fields ...string) func(*st.Peer) *st.Stream {
	return func(p *st.Peer) *st.Stream { return p.Post("/", fields...).Send(body).End() }
}

// onH2Engines runs f over HTTP/2 on both engines, with and without TLS.
func onH2Engines(t *testing.T, f func(*testing.T, st.Mode)) {
	t.Helper()
	t.Parallel()
	st.Run(t, st.H2(st.Engines()), f)
}

// onH2Servers runs f on net/http as well.
func onH2Servers(t *testing.T, f func(*testing.T, st.Mode)) {
	t.Helper()
	t.Parallel()
	st.Run(t, st.H2(st.Modes()), f)
}

// askH2 makes one request of sayPath.
func askH2(p *st.Peer, path string) { p.Get(path).Expect(http.StatusOK, path) }

func withHTTP2(config http.HTTP2Config) func(*ramjet.Server) {
	return func(s *ramjet.Server) { s.HTTP2 = &config }
}

func streamWindow(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

// h2Site is holdAt, and also answers /size/n with a payload of n bytes, /read
// with the size of the body, and /echo with the body as it arrives.
func h2Site(gate *st.Gate) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch size, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/size/")); {
		case err == nil:
			say(w, st.Payload(size))
		case r.URL.Path == "/read":
			n, _ := io.Copy(io.Discard, r.Body)
			say(w, n)
		case r.URL.Path == "/echo":
			echoStream(w, r)
		default:
			holdAt(gate)(w, r)
		}
	}
}
