package conformance

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"mime/multipart"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
)

// patience only ends a test that has hung.
const patience = 30 * time.Second

var quiet = log.New(io.Discard, "", 0)

type server interface {
	Serve(net.Listener) error
	Close() error
}

// A stack is one way to serve a handler.
type stack struct {
	name      string
	newServer func(http.Handler) server
}

var netHTTP = stack{"nethttp", func(h http.Handler) server { return &http.Server{Handler: h, ErrorLog: quiet} }}

// servers returns net/http and each engine that this system has.
func servers() []stack {
	engine := func(name string, e ramjet.Engine) stack {
		return stack{name, func(h http.Handler) server { return &ramjet.Server{Handler: h, ErrorLog: quiet, Engine: e} }}
	}
	all := []stack{netHTTP, engine("portable", ramjet.EnginePortable)}
	if runtime.GOOS == "linux" {
		all = append(all, engine("eventloop", ramjet.EngineEventLoop))
	}
	return all
}

// stacks returns each server, running a handler both directly and mounted in a Router.
func stacks() []stack {
	all := servers()
	for _, s := range servers() {
		all = append(all, stack{s.name + "-mounted", func(h http.Handler) server {
			r := ramjet.NewRouter()
			r.Mount("/", h)
			return s.newServer(r)
		}})
	}
	return all
}

// A site is a running server and a client that hides nothing it sends.
type site struct {
	addr   string
	client *http.Client
}

func (s stack) start(t *testing.T, h http.Handler) site {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	srv := s.newServer(h)
	done := make(chan error, 1)
	go func() { done <- srv.Serve(ln) }()

	client := &http.Client{
		Transport:     &http.Transport{DisableCompression: true, ExpectContinueTimeout: patience},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       patience,
	}
	t.Cleanup(func() {
		client.CloseIdleConnections()
		srv.Close()
		if err := <-done; !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("Serve: %v", err)
		}
	})
	return site{ln.Addr().String(), client}
}

// An exchange is a request, and enough of its answer to show that the oracle
// did what the test meant it to.
type exchange struct {
	name    string
	request string   // method and target
	header  []string // "Name: value"
	body    string
	chunked bool

	status   int // 0: the connection is closed without an answer
	contains string
}

type answer struct {
	status          int
	header, trailer http.Header
	body            string // decompressed
	cut             bool
}

func (s site) send(t *testing.T, x exchange) (*http.Response, error) {
	t.Helper()
	method, target, _ := strings.Cut(x.request, " ")
	req, err := http.NewRequest(method, "http://"+s.addr+target, strings.NewReader(x.body))
	must(t, err)
	req.Host = "app.test" // the same for every port
	if x.chunked {
		req.ContentLength = -1
	}
	for _, line := range x.header {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Add(name, value)
	}
	return s.client.Do(req)
}

func (s site) ask(t *testing.T, x exchange) answer {
	t.Helper()
	resp, err := s.send(t, x)
	if errors.Is(err, io.EOF) {
		return answer{cut: true}
	}
	must(t, err)
	defer resp.Body.Close()

	body, err := io.ReadAll(resp.Body)
	cut := errors.Is(err, io.ErrUnexpectedEOF)
	if !cut {
		must(t, err)
		if resp.Header.Get("Content-Encoding") == "gzip" && len(body) > 0 {
			zr, err := gzip.NewReader(bytes.NewReader(body))
			must(t, err)
			body, err = io.ReadAll(zr)
			must(t, err)
		}
	}
	resp.Header.Del("Date")
	return answer{resp.StatusCode, resp.Header, resp.Trailer, string(body), cut}
}

func (a answer) String() string {
	return fmt.Sprintf("%d %v, %d bytes %.200q, trailer %v, cut %t", a.status, a.header, len(a.body), a.body, a.trailer, a.cut)
}

// compare requires each stack, serving its own handler from build, to answer as
// net/http does with oracle.
func compare(t *testing.T, oracle http.Handler, stacks []stack, build func() http.Handler, exchanges []exchange) {
	reference := netHTTP.start(t, oracle)
	sites := make([]site, len(stacks))
	for i, s := range stacks {
		sites[i] = s.start(t, build())
	}
	for _, x := range exchanges {
		t.Run(x.name, func(t *testing.T) {
			want := reference.ask(t, x)
			if want.status != x.status || !strings.Contains(want.body, x.contains) {
				t.Fatalf("the oracle answers %v, not %d with %.200q", want, x.status, x.contains)
			}
			for i, s := range sites {
				got := s.ask(t, x)
				// How much a server buffers before it resorts to chunks is its own affair.
				if want.header.Get("Content-Length") == "" && want.body != "" {
					got.header.Del("Content-Length")
				}
				if got.String() != want.String() || got.body != want.body {
					t.Errorf("%s:\n got %v\nwant %v", stacks[i].name, got, want)
				}
			}
		})
	}
}

// upload returns the headers and body of a form with a title and one file.
func upload(t *testing.T, content string) (header []string, body string) {
	t.Helper()
	var b strings.Builder
	w := multipart.NewWriter(&b)
	must(t, w.WriteField("title", "report"))
	file, err := w.CreateFormFile("file", "a.txt")
	must(t, err)
	_, err = io.WriteString(file, content)
	must(t, err)
	must(t, w.Close())
	return []string{"Content-Type: " + w.FormDataContentType()}, b.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await[T any](t *testing.T, ch <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-ch:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}
