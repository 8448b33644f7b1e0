//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

func withHTTP3(t *testing.T, args ...string) []string {
	cert, key := servertest.CertFiles(t)
	return append([]string{"--http3", "--cert", cert, "--key", key}, args...)
}

// moveToHTTP3 checks that path is announced over TCP, and has p's client follow.
func (p *process) moveToHTTP3(t *testing.T, path string) {
	t.Helper()
	u, err := url.Parse(p.url)
	must(t, err)
	p.speak(2, servertest.H2TLS())
	if resp, _ := p.fetch(t, "GET "+path); fmt.Sprint(resp.Header["Alt-Svc"]) != `[h3=":`+u.Port()+`"; ma=86400]` {
		t.Errorf("%s announces %q", p.url, resp.Header["Alt-Svc"])
	}
	p.client.Transport = servertest.H3Transport(t)
}

func TestHTTP3MistakeGetsOneClearLine(t *testing.T) {
	tcp, udp := servertest.ListenPair(t)
	must(t, tcp.Close())
	for want, args := range map[string][]string{
		"--http3 needs --cert and --key": {"--addr", "127.0.0.1:0", "--http3"},
		"cannot listen on":               withHTTP3(t, "--addr", udp.LocalAddr().String()),
	} {
		stdout, stderr, status := runToEnd(t, t.TempDir(), append([]string{"serve"}, args...)...)
		if status == 0 || stdout != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("status %d, stdout %q, stderr %q; want %q", status, stdout, stderr, want)
		}
	}
}

func TestServeSpeaksAndDrainsHTTP3(t *testing.T) {
	content := servertest.Payload(4 << 20)
	p := start(t, folder(t, map[string]string{"small": "0123456789", "big": content}), withHTTP3(t, "--addr", "127.0.0.1:0", "--quiet")...)
	p.moveToHTTP3(t, "/small")
	if resp, body := p.fetch(t, "GET /small", "Range", "bytes=2-4"); resp.ProtoMajor != 3 || body != "234" {
		t.Errorf("got %q in %s", body, resp.Proto)
	}

	resp, err := p.client.Get(p.url + "/big")
	must(t, err)
	defer resp.Body.Close()
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	_, _ = p.stderr.ReadString('\n') // which says that it drains
	if body, err := io.ReadAll(resp.Body); string(body) != content || err != nil {
		t.Errorf("read %d of %d bytes: %v", len(body), len(content), err)
	}
	if status, stderr := p.wait(); status != 0 || stderr != "" {
		t.Errorf("status %d, stderr %q; want a clean exit", status, stderr)
	}
}

func TestProxyForwardsAndCachesHTTP3(t *testing.T) {
	var calls atomic.Int32
	p := startProxy(t, withHTTP3(t, "--cache", upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "call %d via %s, length %d: %s", calls.Add(1), r.Header.Get("Via"), r.ContentLength, body)
	}))...)
	p.moveToHTTP3(t, "/first")
	p.expect(t, "GET /", http.StatusOK, "call 2 via 3 ramjet, length 0: ")
	p.expect(t, "GET /", http.StatusOK, "call 2 via 3 ramjet, length 0: ")
	p.expect(t, "DELETE /other", http.StatusOK, "call 3 via 3 ramjet, length 0: ")

	content := servertest.Payload(100)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		req, err := http.NewRequest(method, p.url+"/unsized", io.MultiReader(strings.NewReader(content)))
		must(t, err)
		resp, err := p.client.Do(req)
		must(t, err)
		body, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); !strings.HasSuffix(string(body), "length -1: "+content) || err != nil {
			t.Errorf("%s with a body: got %q, %v", method, body, err)
		}
	}
}
