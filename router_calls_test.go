package ramjet_test

import (
	"errors"
	"fmt"
	"io"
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
	chunked bool

	status     int
	want       string   // the whole body
	mentions   string   // a part of the body
	wantHeader []string // "Name: all, its, values"; "Name: " if it must be absent
	cut        bool     // the connection ends before the response does
}

func (call routerCall) bytes() string {
	head, body := call.send+" HTTP/1.1\r\nHost: app.test\r\n", call.body
	for _, line := range call.header {
		head += line + "\r\n"
	}
	if call.chunked {
		head += "Transfer-Encoding: chunked\r\n"
		body = fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	} else if body != "" {
		head += fmt.Sprintf("Content-Length: %d\r\n", len(body))
	}
	return head + "\r\n" + body
}

// A routerPeer is a client that stays on one connection for as long as it can,
// so that whatever a request leaves behind meets the next one.
type routerPeer struct {
	t      *testing.T
	server *servertest.Server
	conn   *servertest.Conn
}

type routerServe func(http.Handler) *routerPeer

// onEveryServer runs test on net/http and both engines, with and without TLS.
func onEveryServer(t *testing.T, test func(*testing.T, routerServe)) {
	t.Helper()
	servertest.Run(t, servertest.Modes(), func(t *testing.T, m servertest.Mode) {
		test(t, func(h http.Handler) *routerPeer { return &routerPeer{t: t, server: servertest.Start(t, m, h)} })
	})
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
	for _, m := range servertest.Engines() {
		got, ok1 := answers.Load(m)
		want, ok2 := answers.Load(m.Oracle())
		for i := 0; ok1 && ok2 && i < len(calls); i++ {
			if got, want := got.([]string)[i], want.([]string)[i]; got != want {
				t.Errorf("%s: %v answers\n%s\nbut net/http\n%s", calls[i].send, m, got, want)
			}
		}
	}
}

// check makes a call, and returns the part of the answer that servers must agree on.
func (p *routerPeer) check(call routerCall) string {
	p.t.Helper()
	conn := p.connect()
	var sending sync.WaitGroup
	sending.Go(func() { _, _ = io.WriteString(conn, call.bytes()) }) // a server may refuse the rest
	defer sending.Wait()

	method, _, _ := strings.Cut(call.send, " ")
	res, err := servertest.ReadResponse(conn.Reader, method)
	if errors.Is(err, servertest.ErrNoResponse) {
		res = &servertest.Response{Cut: true}
	} else if err != nil {
		p.t.Fatalf("%s: %v", call.send, err)
	}
	refused := call.body != "" && res.Status >= 400
	if res.Cut || refused || res.Header.Get("Connection") == "close" {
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
	return res.String()
}

func (p *routerPeer) connect() *servertest.Conn {
	p.t.Helper()
	if p.conn == nil {
		p.conn = p.server.Dial()
	}
	return p.conn
}

func (p *routerPeer) disconnect() {
	p.conn.Raw.Close()
	p.conn = nil
}

func (p *routerPeer) write(s string) {
	p.t.Helper()
	p.connect().Send(s)
}

// stream reads a response's head and leaves its body to the caller.
func (p *routerPeer) stream() *http.Response {
	p.t.Helper()
	resp, err := http.ReadResponse(p.conn.Reader, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	return resp
}

func routerAwait[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	return servertest.Receive(t, ch, "the handler")
}
