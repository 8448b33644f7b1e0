//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
)

const h2loadOutput = `starting benchmark...
Application protocol: h2c

finished in 2.00s, 500.00 req/s, 2.68MB/s
requests: 1000 total, 1008 started, 1000 done, 1000 succeeded, 0 failed, 0 errored, 0 timeout
status codes: 1000 2xx, 0 3xx, 0 4xx, 0 5xx
traffic: 40.04KB (41000) total, 9.77KB (10000) headers (space savings 93.50%), 12.70KB (13000) data
`

func TestParseH2load(t *testing.T) {
	want := result{Requests: 1000, Elapsed: 2 * time.Second}
	if got, err := parseH2load(h2loadOutput, 13); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestParseH2loadGivesNoFigureForAFailedRun(t *testing.T) {
	for _, tt := range []struct{ old, new, want string }{
		{"0 failed", "1 failed", "1 failed"},
		{"0 errored", "2 errored", "2 errored"},
		{"0 timeout", "3 timeout", "3 timed out"},
		{"0 3xx", "4 3xx", "4 replies"},
		{"0 4xx", "5 4xx", "5 replies"},
		{"0 5xx", "6 5xx", "6 replies"},
		{"1000 succeeded", "0 succeeded", "no request"},
		{"(13000)", "(12999)", "only 12999 bytes"},
		{"h2c", "http/1.1", "no HTTP/2 result"},
		{"status codes", "", "no HTTP/2 result"},
	} {
		_, err := parseH2load(strings.Replace(h2loadOutput, tt.old, tt.new, 1), 13)
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("with %q for %q: got error %v, want %q", tt.new, tt.old, err, tt.want)
		}
	}
}

// h2Harness returns a harness on a machine that has what HTTP/2 scenarios need.
func h2Harness(t *testing.T) (*harness, generator) {
	t.Helper()
	require := func(err error) {
		if err != nil && os.Getenv("CI") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
	h, err := newHarness(options{})
	require(err)
	t.Cleanup(h.close)
	_, err = findServer(nghttpdName)
	require(err)
	gen, err := newH2load(h.dir, h.loadCPU)
	require(err)
	return h, gen
}

func TestOneResetStreamVoidsARun(t *testing.T) {
	_, gen := h2Harness(t)
	var served atomic.Int64
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if served.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.Copy(w, app.Zeros(10))
	}))
	s.EnableHTTP2 = true
	s.StartTLS()
	defer s.Close()
	_, err := gen.generate(t.Context(), s.URL, streams(downloadOf(10), 1, 1)[0], time.Second)
	if err == nil || !strings.Contains(err.Error(), "1 failed") {
		t.Errorf("got error %v, want one failed stream", err)
	}
}

func TestNghttpdGivesTheAppsReplies(t *testing.T) {
	h, _ := h2Harness(t)
	p, err := start(t.Context(), h.serverCPU, spec{Name: nghttpdName, Config: app.Config{HTTP2: true, Transfer: 1 << 20}, dir: h.dir})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []request{plainGET, downloadOf(1 << 20)} {
		if err := h.check(t.Context(), p, r); err != nil {
			t.Error(err)
		}
	}
	if err := p.stop(); err != nil {
		t.Error(err)
	}
}
