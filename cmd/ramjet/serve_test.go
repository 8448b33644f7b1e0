//go:build unix

package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A process is a running "ramjet serve".
type process struct {
	cmd    *exec.Cmd
	url    string // as printed, without the last slash
	stderr *bufio.Reader
	client *http.Client
}

func start(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	cmd := program(t, dir, append([]string{"serve"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it

	p := &process{cmd: cmd, stderr: bufio.NewReader(stderr), client: &http.Client{
		Transport:     new(http.Transport),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	_, url, ok := strings.Cut(line, " at ")
	if !ok {
		status, message := p.wait()
		t.Fatalf("printed %q and no URL; status %d: %s", line, status, message)
	}
	p.url = strings.TrimSuffix(url, "/\n")
	return p
}

func (p *process) wait() (status int, stderr string) {
	rest, _ := io.ReadAll(p.stderr)
	_ = p.cmd.Wait() // the status says the same
	return p.cmd.ProcessState.ExitCode(), string(rest)
}

// speak has p's client use only the given version of HTTP.
func (p *process) speak(major int, config *tls.Config) {
	var protocols http.Protocols
	protocols.SetHTTP1(major == 1)
	protocols.SetHTTP2(major == 2)
	protocols.SetUnencryptedHTTP2(major == 2)
	p.client.Transport = &http.Transport{Protocols: &protocols, TLSClientConfig: config}
}

// fetch sends a request such as "GET /a" with header names and values in pairs.
func (p *process) fetch(t *testing.T, request string, header ...string) (*http.Response, string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequest(method, p.url+path, nil)
	must(t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := p.client.Do(req)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	return resp, string(body)
}

func TestServeShowsOnlyPublicFiles(t *testing.T) {
	dir := folder(t, map[string]string{
		"outside.txt":                    "secret",
		"site/index.html":                "home",
		"site/hello.txt":                 "hello",
		"site/It's great.txt":            "great",
		"site/docs/index.html":           "docs",
		"site/docs/.draft":               "secret",
		"site/bare/secret.txt":           "by name only",
		"site/odd/index.html/secret.txt": "",
		"site/.env":                      "secret",
		"site/.git/config":               "secret",
	})
	for link, target := range map[string]string{
		"inside":   "hello.txt",
		"escape":   "../outside.txt",
		"parent":   "..",
		"absolute": filepath.Join(dir, "outside.txt"),
		"loop":     "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, "site", link)))
	}
	must(t, syscall.Mkfifo(filepath.Join(dir, "site", "pipe"), 0o644))
	p := start(t, dir, "--addr", "127.0.0.1:0", "site")

	for request, want := range map[string]string{
		"GET /":                 "home",
		"GET /hello.txt":        "hello",
		"HEAD /hello.txt":       "",
		"GET /It's%20great.txt": "great",
		"GET /docs/":            "docs",
		"GET /bare/secret.txt":  "by name only",
		"GET /inside":           "hello",
	} {
		if resp, body := p.fetch(t, request); resp.StatusCode != http.StatusOK || body != want {
			t.Errorf("%s = %d %q, want 200 %q", request, resp.StatusCode, body, want)
		}
	}
	for _, path := range []string{
		"/missing", "/hello.txt/below", "/pipe", "/nul%00", "/" + strings.Repeat("long", 100),
		"/bare", "/bare/", "/odd/",
		"/.env", "/%2Eenv", "/.git/", "/.git/config", "/docs/.draft", "/docs%2F.draft", "/docs/../.env",
		"/escape", "/parent/outside.txt", "/absolute", "/loop", "/../outside.txt", "/%2E%2E%2Foutside.txt",
	} {
		if resp, body := p.fetch(t, "GET "+path); resp.StatusCode != http.StatusNotFound || strings.Contains(body, "secret") {
			t.Errorf("GET %s = %d %q, want 404", path, resp.StatusCode, body)
		}
	}
}

func TestServeSpeaksHTTPForFiles(t *testing.T) {
	p := start(t, folder(t, map[string]string{"a.css": "0123456789", "docs/index.html": ""}), "--addr", "127.0.0.1:0")
	first, _ := p.fetch(t, "GET /a.css")
	for _, tt := range []struct {
		request     string
		header      []string
		status      int
		name, value string
	}{
		{"GET /a.css", nil, 200, "Content-Type", "text/css; charset=utf-8"},
		{"HEAD /a.css", nil, 200, "Content-Length", "10"},
		{"GET /a.css", []string{"Range", "bytes=2-4"}, 206, "Content-Range", "bytes 2-4/10"},
		{"GET /a.css", []string{"If-Modified-Since", first.Header.Get("Last-Modified")}, 304, "Content-Length", ""},
		{"GET /docs", nil, 301, "Location", "./docs/"},
		{"DELETE /a.css", nil, 405, "Allow", "GET, HEAD, OPTIONS"},
	} {
		resp, _ := p.fetch(t, tt.request, tt.header...)
		if got := resp.Header.Get(tt.name); resp.StatusCode != tt.status || got != tt.value {
			t.Errorf("%s %v = %d, %s: %q; want %d, %q", tt.request, tt.header, resp.StatusCode, tt.name, got, tt.status, tt.value)
		}
	}
}

func TestServeTakesFlagsBeforeOrAfterTheFolder(t *testing.T) {
	dir := folder(t, map[string]string{"f": "current", "site/f": "site", "-dash/f": "dash"})
	for args, want := range map[string]string{
		"--addr 127.0.0.1:0":          "current",
		"--addr 127.0.0.1:0 site":     "site",
		"site --addr 127.0.0.1:0":     "site",
		"site -addr=127.0.0.1:0":      "site",
		"--addr=127.0.0.1:0 -- -dash": "dash",
	} {
		if _, body := start(t, dir, strings.Fields(args)...).fetch(t, "GET /f"); body != want {
			t.Errorf("ramjet serve %s: got %q, want %q", args, body, want)
		}
	}
}

func TestServeUsesTheCertificate(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate and a client that trusts it
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := folder(t, map[string]string{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"site/f":   "over TLS",
	})

	p := start(t, dir, "--cert", "cert.pem", "site", "--key", "key.pem", "--addr", "127.0.0.1:0")
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	for major := 1; major <= 2; major++ {
		p.speak(major, &tls.Config{RootCAs: roots})
		if resp, body := p.fetch(t, "GET /f"); resp.TLS == nil || resp.ProtoMajor != major || body != "over TLS" {
			t.Errorf("HTTP/%d: %s gave %q in %s; TLS: %t", major, p.url, body, resp.Proto, resp.TLS != nil)
		}
	}
}

func TestServeSpeaksBothVersionsInCleartext(t *testing.T) {
	content := strings.Repeat("0123456789", 100_000)
	p := start(t, folder(t, map[string]string{"f": content}), "--addr", "127.0.0.1:0")
	for major := 1; major <= 2; major++ {
		p.speak(major, nil)
		if resp, body := p.fetch(t, "GET /f"); resp.ProtoMajor != major || body != content {
			t.Errorf("HTTP/%d: got %d bytes in %s", major, len(body), resp.Proto)
		}
	}
}

// bigSize is more than socket buffers hold, so that a download nobody reads stays in progress.
const bigSize = 64 << 20

// signalDuringDownload returns a process that has begun to drain, and the
// unread body that holds it up.
func signalDuringDownload(t *testing.T, sig os.Signal, major int) (*process, io.Reader) {
	t.Helper()
	dir := folder(t, map[string]string{"big": ""})
	must(t, os.Truncate(filepath.Join(dir, "big"), bigSize))
	p := start(t, dir, "--addr", "127.0.0.1:0", "--quiet")
	p.speak(major, nil)
	resp, err := p.client.Get(p.url + "/big")
	must(t, err)
	t.Cleanup(func() { resp.Body.Close() })

	must(t, p.cmd.Process.Signal(sig))
	if line, _ := p.stderr.ReadString('\n'); !strings.HasPrefix(line, "Finishing open requests") {
		t.Fatalf("after %v, stderr = %q", sig, line)
	}
	return p, resp.Body
}

func TestSignalDrains(t *testing.T) {
	for name, tt := range map[string]struct {
		sig   os.Signal
		major int
	}{"SIGINT": {syscall.SIGINT, 1}, "SIGTERM": {syscall.SIGTERM, 1}, "SIGTERM over HTTP2": {syscall.SIGTERM, 2}} {
		t.Run(name, func(t *testing.T) {
			p, body := signalDuringDownload(t, tt.sig, tt.major)
			if n, err := io.Copy(io.Discard, body); n != bigSize || err != nil {
				t.Errorf("read %d of %d bytes: %v", n, bigSize, err)
			}
			if status, stderr := p.wait(); status != 0 || stderr != "" {
				t.Errorf("status %d, stderr %q; want a clean exit", status, stderr)
			}
		})
	}
}

func TestSecondSignalEndsTheDrain(t *testing.T) {
	p, body := signalDuringDownload(t, syscall.SIGINT, 1)
	must(t, p.cmd.Process.Signal(syscall.SIGINT))
	if status, stderr := p.wait(); status != 1 || !strings.Contains(stderr, "stopped before") {
		t.Errorf("status %d, stderr %q; want 1 and the reason", status, stderr)
	}
	if n, err := io.Copy(io.Discard, body); err == nil {
		t.Errorf("the cut download looked whole, at %d bytes", n)
	}
}

func TestSignalRightAfterStartExitsCleanly(t *testing.T) {
	p := start(t, t.TempDir(), "--addr", "127.0.0.1:0")
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	if status, stderr := p.wait(); status != 0 {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}
