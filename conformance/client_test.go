package conformance

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// A fetcher is Ramjet's client, for one protocol and server.
type fetcher struct {
	*client.Client
	url, proto string
	dials      atomic.Int64
}

func newFetcher(t *testing.T, m servertest.Mode, addr string) *fetcher {
	f := &fetcher{url: "http://" + addr, proto: "HTTP/1.1"}
	if m.TLS {
		f.url = "https://" + addr
	}
	if m.H2 {
		f.proto = "HTTP/2.0"
	}
	allowed := new(http.Protocols)
	allowed.SetHTTP1(!m.H2 || m.TLS)
	allowed.SetHTTP2(m.H2)
	allowed.SetUnencryptedHTTP2(m.H2)
	var err error
	f.Client, err = client.New(client.Config{
		TLSConfig: servertest.ClientTLS(), Protocols: allowed, Timeout: patience,
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			f.dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	})
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// expect makes a request, whose URL is a path. An empty body is not compared.
func (f *fetcher) expect(req client.Request, status int, body string) (*client.Response, error) {
	req.URL = f.url + req.URL
	resp, err := f.Do(context.Background(), &req)
	if err != nil {
		return nil, err
	}
	got, err := resp.Bytes()
	if err == nil && (resp.StatusCode() != status || resp.Proto() != f.proto || body != "" && string(got) != body) {
		err = fmt.Errorf("%s: %s %d with %d bytes %.40q, want %s %d with %d", req.URL, resp.Proto(), resp.StatusCode(), len(got), got, f.proto, status, len(body))
	}
	return resp, err
}

// together runs f on several goroutines.
func together(t *testing.T, callers, rounds int, f func(caller, round int) error) {
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			for round := range rounds {
				if err := f(caller, round); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
}

// documentRoot returns a directory with bigText in big.txt.
func documentRoot(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "big.txt"), []byte(bigText), 0o600))
	return dir
}

// daemon runs a server until the test ends, and returns its address. args is given
// the port to listen on.
func daemon(t *testing.T, program string, args func(port string) []string) string {
	ln := servertest.Listen(t)
	addr := ln.Addr().(*net.TCPAddr)
	must(t, ln.Close())
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args(strconv.Itoa(addr.Port))...)
	cmd.Stderr = &output
	must(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed
		close(ended)
	}()
	t.Cleanup(func() {
		if <-ended; t.Failed() {
			t.Logf("%s: %s", program, &output)
		}
	})
	servertest.Eventually(t, program+" to listen", func() bool {
		select {
		case <-ended:
			t.Fatalf("%s has ended", program)
		default:
		}
		conn, err := net.Dial("tcp", addr.String())
		return err == nil && conn.Close() == nil
	})
	return addr.String()
}

// One process, so that nothing is left when it is killed. "listen ... http2" is the
// only form that versions before 1.25 know, and later ones accept it.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	server {
		listen 127.0.0.1:%s;
		ssl_certificate "%s";
		ssl_certificate_key "%s";
		ssl_protocols TLSv1.2 TLSv1.3;
		root .;
		client_max_body_size 1k;
		gzip on;
		gzip_types text/plain;
		%s
		location /say { return 200 "$request_method $args"; }
	}
}
`

func eachNginx(t *testing.T, directives string, f func(*testing.T, *fetcher)) {
	program := installed(t, "nginx")
	for _, m := range servertest.WithH2(servertest.ModesOf("nginx")) {
		t.Run(m.String(), func(t *testing.T) {
			dir := documentRoot(t)
			cert, key := servertest.CertFiles(t)
			f(t, newFetcher(t, m, daemon(t, program, func(listen string) []string {
				if m.TLS {
					listen += " ssl"
				}
				if m.H2 {
					listen += " http2"
				}
				must(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, listen, cert, key, directives), 0o600))
				return []string{"-p", dir, "-c", "nginx.conf", "-e", "stderr"}
			})))
		})
	}
}

func TestClientFetchesFromNginx(t *testing.T) {
	eachNginx(t, "", func(t *testing.T, f *fetcher) {
		for _, tt := range []struct {
			method string
			header http.Header
			status int
			body   string
			length int
		}{
			{"GET", nil, 200, bigText, -1}, // compressed
			{"GET", http.Header{"Accept-Encoding": {"identity"}}, 200, bigText, len(bigText)},
			{"GET", http.Header{"Range": {"bytes=5-14"}}, 206, bigText[5:15], 10},
			{"HEAD", http.Header{"Accept-Encoding": {"identity"}}, 200, "", len(bigText)},
			{"GET", http.Header{"If-None-Match": {"*"}}, 304, "", 0},
		} {
			resp, err := f.expect(client.Request{Method: tt.method, URL: "/big.txt", Header: tt.header}, tt.status, tt.body)
			if must(t, err); resp.ContentLength() != int64(tt.length) {
				t.Errorf("%s with %v: the length is %d, want %d", tt.method, tt.header, resp.ContentLength(), tt.length)
			}
		}
		if n := f.dials.Load(); n != 1 {
			t.Errorf("%d connections were made", n)
		}
	})
}

func TestClientGetsNginxsEarlyRefusal(t *testing.T) {
	content := strings.Repeat("x", 10<<20)
	for name, directives := range map[string]string{"lingering": "", "abrupt": "lingering_close off;"} {
		t.Run(name, func(t *testing.T) {
			eachNginx(t, directives, func(t *testing.T, f *fetcher) {
				for _, header := range []http.Header{nil, nil, {"Expect": {"100-continue"}}} {
					_, err := f.expect(client.Request{Method: "POST", URL: "/say", Header: header, Body: strings.NewReader(content)}, 413, "")
					must(t, err)
				}
			})
		})
	}
}

func TestClientOutlastsNginxsRequestLimit(t *testing.T) {
	const callers, rounds, limit = 8, 100, 40
	eachNginx(t, fmt.Sprintf("keepalive_requests %d;", limit), func(t *testing.T, f *fetcher) {
		together(t, callers, rounds, func(caller, round int) error {
			id := fmt.Sprint(caller, "-", round)
			_, err := f.expect(client.Request{Method: "POST", URL: "/say?" + id, Body: strings.NewReader(id)}, 200, "POST "+id)
			return err
		})
		if n := f.dials.Load(); n < callers*rounds/limit {
			t.Errorf("only %d connections were made", n)
		}
	})
}

// A request can cross the server's close on the wire, so only GET is sure to succeed.
func TestClientOutlastsNginxsIdleTimeout(t *testing.T) {
	const callers, timeout = 4, 20 * time.Millisecond
	eachNginx(t, fmt.Sprintf("keepalive_timeout %v;", timeout), func(t *testing.T, f *fetcher) {
		for pause := timeout * 9 / 10; pause < timeout*12/10 || f.dials.Load() <= 2*callers; pause += timeout / 50 {
			together(t, callers, 10, func(caller, round int) error {
				id := fmt.Sprint(caller, "-", round)
				_, err := f.expect(client.Request{URL: "/say?" + id}, 200, "GET "+id)
				return err
			})
			if pause > 5*timeout {
				t.Fatal("nginx closes no connections")
			}
			time.Sleep(pause)
		}
	})
}

func TestClientWithNghttpd(t *testing.T) {
	program := installed(t, "nghttpd")
	for _, m := range servertest.H2(servertest.ModesOf("nghttpd")) {
		t.Run(m.String(), func(t *testing.T) {
			f := newFetcher(t, m, daemon(t, program, func(port string) []string {
				args := []string{"--address=127.0.0.1", "--htdocs=" + documentRoot(t), "--echo-upload", "--trailer=sum: 42", "--padding=7", "--max-concurrent-streams=4", port}
				if !m.TLS {
					return append(args, "--no-tls")
				}
				cert, key := servertest.CertFiles(t)
				return append(args, key, cert)
			}))
			together(t, 8, 3, func(caller, round int) error {
				req, want := client.Request{URL: "/big.txt"}, bigText
				if round > 0 {
					want = bigText[caller:]
					req = client.Request{Method: "POST", URL: "/", Body: strings.NewReader(want)}
				}
				if round > 1 {
					req.Body, req.Trailer = io.MultiReader(req.Body), http.Header{"Sum": {"1"}}
				}
				resp, err := f.expect(req, 200, want)
				if err == nil && resp.Trailer("Sum") != "42" {
					err = fmt.Errorf("round %d: the trailer is %q", round, resp.Trailer("Sum"))
				}
				return err
			})
		})
	}
}
