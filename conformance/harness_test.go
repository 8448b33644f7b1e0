package conformance

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

// patience only ends a test that has hung.
const patience = 30 * time.Second

// An exchange is a request, and enough of its answer to show that the oracle
// did what the test meant it to.
type exchange struct {
	name    string
	request string   // method and target
	header  []string // "Name: value"
	body    string
	chunked bool

	status   int // 0: the connection or stream ends without an answer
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
	req, err := http.NewRequest(method, s.url+target, strings.NewReader(x.body))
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
	if errors.Is(err, io.EOF) || isReset(err) {
		return answer{cut: true}
	}
	must(t, err)
	defer resp.Body.Close()
	if (resp.ProtoMajor == 1) != (s.protocol == http1) {
		t.Fatalf("%s was answered in %s", s.protocol, resp.Proto)
	}

	body, err := io.ReadAll(resp.Body)
	cut := errors.Is(err, io.ErrUnexpectedEOF) || isReset(err)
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

// isReset reports whether err is how HTTP/2 shows that a handler gave up.
func isReset(err error) bool {
	var reset http2.StreamError
	return errors.As(err, &reset) && reset.Code == http2.ErrCodeInternal
}

func (a answer) String() string {
	return fmt.Sprintf("%d %v, %d bytes %.200q, trailer %v, cut %t", a.status, a.header, len(a.body), a.body, a.trailer, a.cut)
}

// compare requires each stack, serving its own handler from build, to answer as
// net/http does with oracle over the same protocol.
func compare(t *testing.T, oracle http.Handler, stacks []stack, build func() http.Handler, exchanges []exchange) {
	references := make(map[protocol]site)
	for _, p := range protocols {
		references[p] = stack{protocol: p}.start(t, oracle)
	}
	sites := make([]site, len(stacks))
	for i, s := range stacks {
		sites[i] = s.start(t, build())
	}
	for _, x := range exchanges {
		t.Run(x.name, func(t *testing.T) {
			wants := make(map[protocol]answer)
			for p, reference := range references {
				want := reference.ask(t, x)
				if wants[p] = want; want.status != x.status || !strings.Contains(want.body, x.contains) {
					t.Fatalf("the oracle answers %v over %s, not %d with %.200q", want, p, x.status, x.contains)
				}
			}
			for i, s := range sites {
				got, want := s.ask(t, x), wants[s.protocol]
				// How much a server buffers before it resorts to chunks is its own affair.
				if want.header.Get("Content-Length") == "" && want.body != "" {
					got.header.Del("Content-Length")
				}
				if got.String() != want.String() || got.body != want.body {
					t.Errorf("%s:\n got %v\nwant %v", stacks[i], got, want)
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
