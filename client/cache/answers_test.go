package cache_test

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/internal/servertest"
)

const tagged = fresh + ` | Etag: "v1"`

func TestStoredAnswers(t *testing.T) {
	runScripts(t, []script{
		{name: "fields", steps: []step{
			{reply: fresh + " | Age: 5 | Link: a | Link: b | Connection: X-Hop | X-Hop: 1 | Keep-Alive: 1", status: "fwd=uri-miss; fwd-status=200"},
			{after: 7 * second, want: first, has: "Age: 12 | Link: a, b | X-Hop: | Keep-Alive: | Content-Length: 5 | Date: " + date(0)},
		}},
		{name: "another cache's status comes first", steps: []step{
			{reply: fresh + " | Cache-Status: edge; hit"}, {want: first}, {want: first, has: "Cache-Status: edge; hit, ramjet; hit"},
		}},
		{name: "HEAD is answered from GET", steps: []step{
			{method: "HEAD", reply: fresh, want: "200"}, {reply: fresh}, {method: "HEAD", want: "200", has: "Content-Length: 5"}, {want: "200 step2"},
		}},
		{name: "URLs", steps: []step{
			{reply: fresh},
			{url: "https://ORIGIN.test:443/a#part", want: first},
			{url: site + "/a?q", reply: fresh},
			{url: site + "/A", reply: fresh},
			{url: "http://origin.test/a", reply: fresh},
			{url: site + "/a/b", reply: fresh},
			{url: site + "/a%2Fb", reply: fresh},
		}},
		{name: "Vary", steps: []step{
			{ask: "Accept-Language: en,de", reply: fresh + " | Vary: accept-language"},
			{ask: "Accept-Language: fr", reply: fresh + " | Vary: Accept-Language", status: "fwd=vary-miss; fwd-status=200"},
			{reply: fresh + " | Vary: Accept-Language"},
			{ask: "accept-language: EN, de | Accept: x", want: first},
			{ask: "Accept-Language: fr", want: "200 step2"},
			{want: "200 step3"},
		}},
		{name: "an encoding varies even if that is not said", steps: []step{
			{ask: "Accept-Encoding: br", reply: fresh + " | Content-Encoding: br"}, {ask: "Accept-Encoding: br", want: first}, {reply: fresh},
		}},
		{name: "the caller's conditions", steps: []step{
			{reply: tagged + " | Last-Modified: " + date(-time.Hour)},
			{ask: `If-None-Match: "v0", W/"v1"`, want: "304", has: `Etag: "v1" | Content-Length:`},
			{ask: `If-None-Match: "v0" | If-Modified-Since: ` + date(0), want: first},
			{ask: "If-Modified-Since: " + date(-time.Hour), want: "304"},
			{ask: "If-Modified-Since: " + date(-2*time.Hour), want: first},
		}},
		{name: "ranges", steps: []step{
			{reply: tagged + " | Last-Modified: " + date(-time.Hour)},
			{ask: "Range: bytes=1-2", want: "206 te", has: "Content-Range: bytes 1-2/5 | Content-Length: 2"},
			{ask: "Range: bytes=-2", want: "206 p1"},
			{ask: "Range: bytes=5-", want: "416", has: "Content-Range: bytes */5 | Cache-Control:"},
			{ask: "Range: bytes=0-0,2-2", want: first},
			{ask: `Range: bytes=3- | If-Range: "v1"`, want: "206 p1"},
			{ask: `Range: bytes=3- | If-Range: "v0"`, want: first},
			{ask: `Range: bytes=3- | If-Range: W/"v1"`, want: first},
			{ask: "Range: bytes=3- | If-Range: " + date(-time.Hour), want: "206 p1"},
			{after: time.Hour, ask: "Range: bytes=3-", reply: "304", want: "206 p1"},
			{want: first},
		}},
	})
}

func TestValidation(t *testing.T) {
	runScripts(t, []script{
		{name: "a 304 renews the fields", steps: []step{
			{reply: tagged + " | X-Old: 1 | X-Both: 1 | Age: 9"},
			{
				after: time.Hour, reply: "304 | X-Both: 2 | Content-Length: 0 | Content-Encoding: br", sent: `If-None-Match: "v1"`,
				want: first, has: "X-Old: 1 | X-Both: 2 | Content-Length: 5 | Content-Encoding: | Age: 0", status: "fwd=stale; fwd-status=304",
			},
			{after: 59 * second, want: first, has: "X-Both: 2"},
		}},
		{name: "by date", steps: []step{
			{reply: fresh + " | Last-Modified: " + date(0)}, {after: time.Hour, reply: "304", sent: "If-Modified-Since: " + date(0), want: first},
		}},
		{name: "no-cache, every time", steps: []step{{reply: tagged + " | Cache-Control: no-cache"}, {reply: "304", want: first}, {reply: "304", want: first}}},
		{name: "the caller's tag is judged afterwards", steps: []step{
			{reply: tagged},
			{after: time.Hour, ask: `If-None-Match: "v0"`, reply: "304", sent: `If-None-Match: "v1"`, want: first},
			{after: time.Hour, ask: `If-None-Match: "v1"`, reply: "304", want: "304"},
		}},
		{name: "a 304 for another version", steps: []step{{reply: tagged}, {after: time.Hour, reply: `304 | Etag: "v2"; then 200`, want: "200 step2"}}},
		{name: "a 304 to the caller is not stored", steps: []step{{ask: `If-None-Match: "v0"`, reply: "304 | Cache-Control: max-age=60", want: "304"}, {reply: "200"}}},
		{name: "a 304 with no-store", steps: []step{
			{reply: tagged}, {after: time.Hour, reply: "304 | Cache-Control: no-store", want: first}, {reply: "200", sent: "If-None-Match:"},
		}},
		{name: "a new response ends the old", steps: []step{{reply: fresh}, {ask: "Cache-Control: no-cache", reply: "200"}, {reply: "200"}}},
		{name: "an outage does not", steps: []step{{reply: tagged}, {after: time.Hour, reply: "503 | Cache-Control: max-age=9"}, {reply: "304", want: first}}},
	})
}

func TestStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := script{steps: []step{
			{reply: tagged},
			{want: first},
			{after: time.Hour, ask: "Cache-Control: max-stale", want: first},
			{reply: "304", want: first},
			{with: cache.WithBypass, reply: "200"},
			{method: "POST", reply: "200"},
		}}.run(t)
		if want := (cache.Stats{Hits: 1, Stale: 1, Revalidated: 1, Misses: 1, Bypassed: 1, Stored: 2}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestLogHasNoSecrets(t *testing.T) {
	var log servertest.Log
	cfg := cache.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	runScripts(t, []script{{"a miss", cfg, []step{{url: "https://ann:secret@origin.test/a?key=secret", ask: "Cookie: secret", reply: fresh}}}})
	if text := log.String(); !strings.Contains(text, "fwd=uri-miss") || strings.Contains(text, "secret") {
		t.Errorf("the log is %q", text)
	}
}

func TestBadConfigNamesItsField(t *testing.T) {
	for field, cfg := range map[string]cache.Config{
		"MaxEntryBytes": {MaxEntryBytes: -1}, "TTL": {TTL: -1}, "CredentialHeaders": {CredentialHeaders: []string{"a b"}},
	} {
		if _, err := cache.New(nil, cfg); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestCallersOwnTheirResponses(t *testing.T) {
	c := newCache(t, originFunc(func(req *http.Request) (*http.Response, error) {
		return response(req, fresh+" | Link: a | Server: s", "body"), nil
	}), cache.Config{})
	for range 3 {
		resp, body, err := fetch(c, newRequest(t.Context(), "GET", site, ""))
		if err != nil || body != "body" {
			t.Fatalf("got %q, %v", body, err)
		}
		resp.Header.Add("Link", "b")
		checkFields(t, "response", resp.Header, "Link: a, b | Server: s")
		resp.Header["Server"][0] = "changed"
		if _, err := resp.Body.Read(make([]byte, 1)); resp.Header["Age"] != nil && !errors.Is(err, http.ErrBodyReadAfterClose) {
			t.Errorf("a read after Close gave %v", err)
		}
	}
}
