package ramjet_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

// A routerCall is a request and what must come of it. Empty expectations,
// other than cut, are not checked.
type routerCall struct {
	send    string   // method and target, sent as they stand
	header  []string // "Name: value"
	body    string
	chunked bool // no length is declared
	h1Only  bool

	status     int
	want       string   // the whole body
	mentions   string   // a part of the body
	wantHeader []string // "Name: all, its, values"; "Name: " if it must be absent
	cut        bool     // the connection or stream ends before the response does
}

type routerServe func(http.Handler) *routerPeer

// onEveryServer runs test on net/http and both engines, with and without TLS,
// over HTTP/1.1 and HTTP/2, and on Ramjet over HTTP/3.
func onEveryServer(t *testing.T, test func(*testing.T, routerServe)) {
	t.Helper()
	run := func(t *testing.T, m servertest.Mode) {
		test(t, func(h http.Handler) *routerPeer { return &routerPeer{t: t, server: servertest.Start(t, m, h)} })
	}
	// In turn, since twelve large uploads at once can outlast the patience under -race.
	servertest.Run(t, servertest.Modes(), run)
	servertest.Run(t, append(servertest.H2(servertest.Modes()), servertest.H3()), run)
}

// checkCalls makes the calls in order on every server. Each must answer as
// expected, and as net/http does in all else but framing.
func checkCalls(t *testing.T, h http.Handler, calls []routerCall) {
	t.Helper()
	var answers sync.Map
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		p := serve(h)
		var all []string
		for _, call := range calls {
			all = append(all, p.check(call))
		}
		answers.Store(p.server.Mode, all)
	})
	for _, m := range append(servertest.WithH2(servertest.Engines()), servertest.H3()) {
		got, ok1 := answers.Load(m)
		want, ok2 := answers.Load(m.Oracle())
		for i := 0; ok1 && ok2 && i < len(calls); i++ {
			if got, want := got.([]string)[i], want.([]string)[i]; got != want && (!m.H3 || !calls[i].cut) {
				t.Errorf("%s: %v answers\n%s\nbut net/http\n%s", calls[i].send, m, got, want)
			}
		}
	}
}

// check makes a call, and returns the part of the answer that servers must agree on.
func (p *routerPeer) check(call routerCall) string {
	p.t.Helper()
	if call.h1Only && !p.speaksHTTP1() {
		return ""
	}
	res := p.exchange(call)
	if call.cut && res.Cut && p.server.Mode.H3 && strings.HasPrefix(call.want, res.Body) && (res.Status == 0 || res.Status == call.status) {
		return "" // RFC 9000, 3.2: a reset may overtake what was sent before it
	}
	refused := call.body != "" && res.Status >= 400
	if p.speaksHTTP1() && (res.Cut || refused || res.Header.Get("Connection") == "close") {
		p.disconnect()
	}

	if res.Cut != call.cut || call.status != 0 && res.Status != call.status ||
		call.want != "" && res.Body != call.want || !strings.Contains(res.Body, call.mentions) {
		p.t.Errorf("%s: want status %d, body %s, cut %t; got\n%v", call.send, call.status, servertest.Abridge(call.want+call.mentions), call.cut, res)
	}
	for _, line := range call.wantHeader {
		name, want, _ := strings.Cut(line, ": ")
		if got := strings.Join(res.Header[name], ", "); got != want {
			p.t.Errorf("%s: %s is %q, want %q", call.send, name, got, want)
		}
	}

	if call.cut && call.status == 0 {
		return "" // what was never flushed may or may not have left
	}
	if refused {
		res.Header.Del("Connection") // whether to drain the body or to close is the server's choice
	}
	// So is framing: a Router states no length to a writer that may compress.
	res.Header.Del("Content-Length")
	res.Header.Del("Transfer-Encoding")
	res.Line = strings.Replace(res.Line, "HTTP/3", "HTTP/2", 1) // its oracle
	return res.String()
}

func routerAwait[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	return servertest.Receive(t, ch, "the handler")
}
