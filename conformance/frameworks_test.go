package conformance

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

var (
	jsonBody   = []string{"Content-Type: application/json"}
	formBody   = []string{"Content-Type: application/x-www-form-urlencoded"}
	acceptGzip = []string{"Accept-Encoding: gzip"}
	annLogsIn  = []string{"Authorization: Basic YW5uOnB3"}
)

func TestFrameworksAnswerAsOnNetHTTP(t *testing.T) {
	multipartBody, form := upload(t, longText)
	uploaded := "report a.txt " + digest(strings.NewReader(longText))
	const ann = `{"name":"ann","age":3}`

	common := []exchange{
		{name: "parameters", request: "GET /users/7?q=a+b%26c", status: 200, contains: "7 a b&c app.test 127.0.0.1"},
		{name: "escaped parameter", request: "GET /users/caf%C3%A9", status: 200, contains: "café"},
		{name: "wildcard", request: "GET /tree/a/b%20c", status: 200, contains: "a/b c"},
		{name: "unclean path", request: "GET /tree/a//../b", status: 200, contains: "a//../b"},
		{name: "unknown path", request: "GET /nowhere", status: 404},
		{name: "wrong method", request: "DELETE /bind", status: 405},
		{name: "JSON", request: "POST /bind", header: jsonBody, body: ann, status: 201, contains: ann},
		{name: "chunked JSON", request: "POST /bind", header: jsonBody, body: ann, chunked: true, status: 201, contains: ann},
		{name: "bad JSON", request: "POST /bind", header: jsonBody, body: `{"age":"x"}`, status: 400},
		{name: "form", request: "POST /bind", header: formBody, body: "name=a+b", status: 201, contains: `"a b"`},
		{name: "upload", request: "POST /upload", header: multipartBody, body: form, status: 200, contains: uploaded},
		{name: "chunked upload", request: "POST /upload", header: multipartBody, body: form, chunked: true, status: 200, contains: uploaded},
		{name: "upload after 100 Continue", request: "POST /upload", header: append([]string{"Expect: 100-continue"}, multipartBody...), body: form, status: 200, contains: uploaded},
		{name: "upload without a file", request: "POST /upload", header: formBody, body: "title=x", status: 400},
		{name: "body at the limit", request: "POST /limited", body: longText[:bodyLimit], status: 200},
		{name: "body past the limit", request: "POST /limited", body: longText[:bodyLimit+1], status: 413},
		{name: "cookies", request: "GET /cookie", header: []string{"Cookie: a=b; visit=4"}, status: 204},
		{name: "redirect", request: "GET /old", status: 302},
		{name: "no credentials", request: "GET /private", status: 401},
		{name: "credentials", request: "GET /private", header: annLogsIn, status: 200, contains: "welcome"},
		{name: "recovery", request: "GET /panic", status: 500},
		{name: "gzip", request: "GET /gzip", header: acceptGzip, status: 200, contains: longText},
		{name: "gzip not accepted", request: "GET /gzip", status: 200, contains: longText},
		{name: "trailer", request: "GET /trailer", status: 200, contains: "checked"},
		{name: "small file", request: "GET /static/site.css", status: 200, contains: "0123456789"},
		{name: "large file", request: "GET /static/long.txt", status: 200, contains: longText},
		{name: "HEAD of a file", request: "HEAD /static/long.txt", status: 200},
		{name: "range of a file", request: "GET /static/long.txt", header: []string{"Range: bytes=4-99999"}, status: 206, contains: longText[4:100000]},
		{name: "range past a file", request: "GET /static/site.css", header: []string{"Range: bytes=50-"}, status: 416},
		{name: "unchanged file", request: "GET /static/site.css", header: []string{"If-None-Match: *"}, status: 304},
		{name: "missing file", request: "GET /static/none", status: 404},
	}
	particular := map[string][]exchange{
		"gin": {
			{name: "time-out", request: "GET /slow", status: 503, contains: "too slow"},
			{name: "trailing slash", request: "GET /users/7/", status: 301},
			{name: "validation", request: "POST /bind", header: jsonBody, body: `{}`, status: 400},
		},
		"echo": {
			{name: "time-out", request: "GET /slow", status: 503},
			{name: "preflight", request: "OPTIONS /bind", header: []string{"Origin: http://other.test", "Access-Control-Request-Method: POST"}, status: 204},
			{name: "unsupported type", request: "POST /bind", header: []string{"Content-Type: text/csv"}, body: "a,b", status: 415},
		},
		"chi": {
			{name: "time-out", request: "GET /slow", status: 504},
			{name: "escaped slash", request: "GET /users/a%2Fb", status: 200, contains: "/users/{id}"},
		},
	}
	for name, app := range apps {
		t.Run(name, func(t *testing.T) {
			b := newBackend(t)
			defer close(b.events)
			compare(t, app(b), stacks(protocols...), func() http.Handler { return app(b) }, append(particular[name], common...))
		})
	}
}

// eachApp runs test against every app on every stack of the given protocols.
func eachApp(t *testing.T, over []protocol, test func(*testing.T, site, *backend)) {
	for name, app := range apps {
		for _, s := range stacks(over...) {
			t.Run(name+"/"+s.String(), func(t *testing.T) {
				b := newBackend(t)
				test(t, s.start(t, app(b)), b)
			})
		}
	}
}

// subscribe opens /events and passes three events through it, each only once
// the one before has arrived.
func subscribe(t *testing.T, s site, b *backend) (*http.Response, *bufio.Scanner) {
	t.Helper()
	b.events <- "0"
	resp, err := s.send(t, exchange{request: "GET /events"})
	must(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	if got := resp.Header.Get("Content-Type"); !strings.HasPrefix(got, "text/event-stream") {
		t.Errorf("Content-Type = %q", got)
	}
	lines := bufio.NewScanner(resp.Body)
	for i := range 3 {
		if i > 0 {
			b.events <- fmt.Sprint(i)
		}
		for lines.Text() != fmt.Sprint("data:", i) {
			if !lines.Scan() {
				t.Fatalf("event %d did not arrive: %v", i, lines.Err())
			}
		}
	}
	return resp, lines
}

func TestEventsArriveAsTheyAreFlushed(t *testing.T) {
	eachApp(t, protocols, func(t *testing.T, s site, b *backend) {
		_, lines := subscribe(t, s, b)
		close(b.events)
		for lines.Scan() {
			if lines.Text() != "" {
				t.Errorf("unexpected %q", lines.Text())
			}
		}
		must(t, lines.Err())
	})
}

func TestStreamsSeeTheirClientLeave(t *testing.T) {
	eachApp(t, protocols, func(t *testing.T, s site, b *backend) {
		resp, _ := subscribe(t, s, b)
		resp.Body.Close()
		await(t, b.gone, "the handler to notice")
	})
}

func TestFrameworksCanHijack(t *testing.T) {
	eachApp(t, []protocol{http1}, func(t *testing.T, s site, _ *backend) {
		conn, err := net.Dial("tcp", s.addr)
		must(t, err)
		defer conn.Close()
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		fmt.Fprint(conn, "GET /upgrade HTTP/1.1\r\nHost: app.test\r\nConnection: Upgrade\r\nUpgrade: line\r\n\r\n")
		r := bufio.NewReader(conn)
		resp, err := http.ReadResponse(r, nil)
		must(t, err)
		fmt.Fprint(conn, "ping\n")
		if rest, err := io.ReadAll(r); resp.StatusCode != http.StatusSwitchingProtocols || string(rest) != "ping\n" || err != nil {
			t.Errorf("got %d, then %q, %v", resp.StatusCode, rest, err)
		}
	})
}
