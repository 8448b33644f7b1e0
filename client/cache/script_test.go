package cache_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/cache"
)

const site = "https://origin.test"

type originFunc func(*http.Request) (*http.Response, error)

func (f originFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

var errDown = errors.New("the origin is down")

// fields reads "Name: value | Name: value", keeping each name's spelling.
func fields(text string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(text, "|") {
		if name, value, ok := strings.Cut(line, ":"); ok {
			name = strings.TrimSpace(name)
			h[name] = append(h[name], strings.TrimSpace(value))
		}
	}
	return h
}

// response makes one from a head such as "200 | Name: value".
func response(req *http.Request, head, body string) *http.Response {
	status, _ := strconv.Atoi(head[:3])
	resp := &http.Response{StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Header: fields(head), Body: http.NoBody, Request: req}
	if status != http.StatusNotModified && status != http.StatusNoContent && req.Method != http.MethodHead {
		resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
	return resp
}

// date is relative to when a synctest bubble begins.
func date(d time.Duration) string {
	return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(d).Format(http.TimeFormat)
}

func newCache(t testing.TB, next http.RoundTripper, cfg cache.Config) *cache.Transport {
	t.Helper()
	c, err := cache.New(next, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func newRequest(ctx context.Context, method, url, header string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		panic(err)
	}
	req.Header = fields(header)
	return req
}

// fetch makes a request and reads its response.
func fetch(rt http.RoundTripper, req *http.Request) (*http.Response, string, error) {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp, string(body), err
}

func mustFetch(t testing.TB, rt http.RoundTripper, method, url, header string) string {
	t.Helper()
	_, body, err := fetch(rt, newRequest(t.Context(), method, url, header))
	if err != nil {
		t.Errorf("%s %s: %v", method, url, err)
	}
	return body
}

// A step is one request of a script. The origin's body is "step" and the step's number.
type step struct {
	after       time.Duration
	method, url string
	ask         string
	with        func(context.Context) context.Context
	beneath     string // fields that are added to the request beneath the cache

	reply string // the origin's heads, parted by "; then ", or "down". If empty, it must not be asked.
	sent  string // fields that it must see; an empty one must be absent

	want   string // the status and body, or "error". If empty, those of this step's reply.
	has    string // fields of the response, as in sent
	status string // this cache's parameters in Cache-Status
}

// first is the answer to a request that gets the response to step 1.
const first = "200 step1"

const fresh = "200 | Cache-Control: max-age=60"

type script struct {
	name  string
	cfg   cache.Config
	steps []step
}

func runScripts(t *testing.T, scripts []script) {
	for _, s := range scripts {
		t.Run(s.name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { s.run(t) }) })
	}
}

func (s script) run(t *testing.T) cache.Stats {
	var origin originFunc
	c := newCache(t, originFunc(func(req *http.Request) (*http.Response, error) { return origin(req) }), s.cfg)
	for i, st := range s.steps {
		name, replies := "step"+strconv.Itoa(i+1), st.reply
		origin = func(req *http.Request) (*http.Response, error) {
			if replies == st.reply {
				checkFields(t, name+", request", req.Header, st.sent)
			}
			for name, values := range fields(st.beneath) {
				req.Header[name] = values
			}
			var head string
			if head, replies, _ = strings.Cut(replies, "; then "); head == "" {
				t.Errorf("%s: the origin was asked", name)
			} else if head != "down" {
				return response(req, head, name), nil
			}
			return nil, errDown
		}
		time.Sleep(st.after)
		ctx := t.Context()
		if st.with != nil {
			ctx = st.with(ctx)
		}
		resp, body, err := fetch(c, newRequest(ctx, st.method, cmp.Or(st.url, site+"/a"), st.ask))
		if synctest.Wait(); replies != "" {
			t.Errorf("%s: the origin was not asked", name)
		}
		got, want := "error", st.want
		if want == "" {
			want = st.reply[:3] + " " + name
		}
		if err == nil {
			got = strings.TrimSpace(strconv.Itoa(resp.StatusCode) + " " + body)
			checkFields(t, name+", response", resp.Header, st.has)
			if all := resp.Header["Cache-Status"]; len(all) == 0 || st.status != "" && all[len(all)-1] != "ramjet; "+st.status {
				t.Errorf("%s: Cache-Status is %q, want %q", name, all, st.status)
			}
		}
		if got != want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, want)
		}
	}
	return c.Stats()
}

func checkFields(t *testing.T, what string, h http.Header, want string) {
	t.Helper()
	for name, values := range fields(want) {
		if got, want := strings.Join(h[name], ", "), strings.Join(values, ", "); got != want {
			t.Errorf("%s: %s is %q, want %q", what, name, got, want)
		}
	}
}
