//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

// A proxy is a running "ramjet proxy".
type proxy struct {
	process
	stdout *bufio.Reader
	log    servertest.Log
}

func startProxy(t *testing.T, args ...string) *proxy {
	t.Helper()
	p := new(proxy)
	p.cmd = program(t, "", append([]string{"proxy", "--addr", "127.0.0.1:0"}, args...)...)
	p.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}, Timeout: servertest.Patience}
	stdout, err := p.cmd.StdoutPipe()
	must(t, err)
	p.stdout, p.cmd.Stderr = bufio.NewReader(stdout), &p.log
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		_ = p.cmd.Wait() // the end of the test has killed it
		if strings.Contains(p.log.String(), "DATA RACE") || t.Failed() {
			t.Errorf("the gateway logged:\n%s", &p.log)
		}
	})
	p.url = strings.TrimSuffix(p.announced(t), "/")
	return p
}

// announced returns the URL in the next line of output.
func (p *proxy) announced(t *testing.T) string {
	t.Helper()
	line, _ := p.stdout.ReadString('\n')
	_, url, ok := strings.Cut(strings.TrimSpace(line), " at ")
	if !ok {
		t.Fatalf("printed %q and no URL", line)
	}
	return url
}

func (p *proxy) expect(t *testing.T, request string, status int, body string) {
	t.Helper()
	if resp, got := p.fetch(t, request); resp.StatusCode != status || got != body {
		t.Fatalf("%s: got %d %q, want %d %q", request, resp.StatusCode, got, status, body)
	}
}

func upstream(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

// numbering is an upstream whose responses may be cached, and say how many it has made.
func numbering(t *testing.T) string {
	var calls atomic.Int32
	return upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprint(w, calls.Add(1))
	})
}

func TestProxyMistakeGetsOneClearLine(t *testing.T) {
	held := servertest.Listen(t)
	defer held.Close()
	busy := held.Addr().String()
	good := " http://" + busy
	for _, tt := range []struct {
		args   string
		status int
		want   string
	}{
		{"", 2, "needs an upstream"},
		{"127.0.0.1:3000", 2, `"127.0.0.1:3000" is not a URL such as`},
		{"ftp://127.0.0.1", 2, "is not a URL"},
		{"http://", 2, "is not a URL"},
		{"http://127.0.0.1:port", 2, "is not a URL"},
		{"http://127.0.0.1:0", 2, "port outside"},
		{"http://127.0.0.1:70000", 2, "port outside"},
		{"http://user:secret@127.0.0.1", 2, "user or password"},
		{"http://127.0.0.1?key=secret", 2, "query or fragment"},
		{"127.0.0.1?key=secret", 2, "query or fragment"},
		{"--retry -1" + good, 2, "--retry"},
		{"--retry few" + good, 2, "retry"},
		{"--rate -1" + good, 2, "--rate"},
		{"--rate NaN" + good, 2, "--rate"},
		{"--rate Inf" + good, 2, "--rate"},
		{"--timeout -1s" + good, 2, "--timeout"},
		{"--timeout 5" + good, 2, "timeout"},
		{"--redis redis://" + busy + good, 2, "--redis needs --cache or --rate"},
		{"--cache --redis localhost:6379" + good, 2, "--redis"},
		{"--cache --redis redis://user:secret@127.0.0.1:port" + good, 2, "--redis"},
		{"--metrics 9090" + good, 2, "--metrics must be HOST:PORT"},
		{"--metrics " + busy + good, 1, "cannot listen on " + busy},
		{"--metrics 127.0.0.1:0 --addr " + busy + good, 1, "cannot listen on " + busy},
		{"--cert a.pem" + good, 2, "--cert and --key"},
		{"--colour" + good, 2, "colour"},
	} {
		stdout, stderr, status := runToEnd(t, "", strings.Fields("proxy --addr 127.0.0.1:0 "+tt.args)...)
		oneLine := strings.HasPrefix(stderr, "ramjet: ") && strings.Count(stderr, "\n") == 1
		if status != tt.status || stdout != "" || !oneLine || !strings.Contains(stderr, tt.want) || strings.Contains(stderr, "secret") {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want %d and one line with %q", tt.args, status, stdout, stderr, tt.status, tt.want)
		}
	}
}

func TestProxyFailsNoGETWhenAnUpstreamIsKilled(t *testing.T) {
	files := map[string]string{"small": "hello", "large": servertest.Payload(300 << 10)}
	dir := folder(t, files)
	doomed := start(t, dir, "--addr", "127.0.0.1:0")
	p := startProxy(t, "--retry", "2", doomed.url, start(t, dir, "--addr", "127.0.0.1:0").url)

	const killAt, total = 300, 800
	var count atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		for name, want := range files {
			callers.Go(func() {
				for n := count.Add(1); n <= total; n = count.Add(1) {
					if n == killAt {
						_ = doomed.cmd.Process.Kill() // its status is checked below
					}
					resp, err := p.client.Get(p.url + "/" + name)
					if err != nil {
						t.Errorf("request %d: %v", n, err)
						return
					}
					got, err := io.ReadAll(resp.Body)
					if resp.Body.Close(); err != nil || string(got) != want {
						t.Errorf("request %d: %d, %s, %v", n, resp.StatusCode, servertest.Abridge(string(got)), err)
						return
					}
				}
			})
		}
	}
	callers.Wait()
	if status, _ := doomed.wait(); status != -1 {
		t.Errorf("the upstream ended with status %d, and not by a signal", status)
	}
}

func TestProxyServesHTTPSAndFinishesRequestsOnASignal(t *testing.T) {
	gate := servertest.NewGate(t)
	defer gate.Open()
	cert, key := servertest.CertFiles(t)
	p := startProxy(t, "--cert", cert, "--key", key, "--preserve-host", upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		gate.Hold()
		fmt.Fprintf(w, "%s://%s", r.Header.Get("X-Forwarded-Proto"), r.Host)
	}))
	p.speak(2, servertest.H2TLS())
	resp, err := p.client.Get(p.url)
	must(t, err)
	defer resp.Body.Close()
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.log.Await(t, "Finishing open requests")
	gate.Open()
	if got, err := io.ReadAll(resp.Body); err != nil || string(got) != p.url {
		t.Errorf("got %q, %v; want %q", got, err, p.url)
	}
	must(t, p.cmd.Wait())
}

func TestProxyTimesOutAndOpensItsCircuit(t *testing.T) {
	p := startProxy(t, "--timeout", "10ms", "--breaker", upstream(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	p.expect(t, "GET /", 504, "Gateway Timeout\n")
	servertest.Eventually(t, "a 503", func() bool {
		resp, _ := p.fetch(t, "GET /")
		return resp.StatusCode == http.StatusServiceUnavailable
	})
}

func TestProxyExportsMetrics(t *testing.T) {
	origin := numbering(t)
	p := startProxy(t, "--metrics", "127.0.0.1:0", "--cache", "--retry", "1", "--breaker", "--rate", "0.001", origin)
	metrics := process{url: p.announced(t), client: p.client}
	p.expect(t, "GET /metrics", 200, "1")
	p.expect(t, "GET /metrics", 200, "1")
	p.expect(t, "GET /other", 429, "Too Many Requests\n")
	_, page := metrics.fetch(t, "GET ")
	for _, want := range []string{
		`ramjet_client_requests_total{client="upstream",host="` + strings.TrimPrefix(origin, "http://") + `",method="GET",status="200"} 1`,
		`ramjet_client_cache_requests_total{client="gateway",result="hit"} 1`,
		`ramjet_client_coalesce_calls_total{client="gateway"} 2`,
		`ramjet_client_retries_total{client="gateway"} 0`,
		`ramjet_client_breaker_open{client="upstream"} 0`,
		`ramjet_client_ratelimit_rejected_total{client="upstream"} 1`,
		"go_goroutines ",
	} {
		if !strings.Contains(page, "\n"+want) {
			t.Errorf("no %s in the metrics", want)
		}
	}
}
