package client_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

var (
	hazardH1 = servertest.Mode{Impl: servertest.NetHTTP}
	hazardH2 = servertest.Mode{Impl: servertest.NetHTTP, H2: true, TLS: true}
)

func hazardClient(t *testing.T, cfg client.Config) *client.Client {
	t.Helper()
	cfg.TLSConfig, cfg.Proxy, cfg.Timeout = servertest.ClientTLS(), direct, cmp.Or(cfg.Timeout, servertest.Patience)
	c, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func hazardBody(t *testing.T, c *client.Client, req client.Request) string {
	t.Helper()
	resp, err := c.Do(t.Context(), &req)
	if err != nil {
		t.Fatal(err)
	}
	body, err := resp.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

// hazardPipe dials a server that answers every request with text.
func hazardPipe(text string, wrap func(net.Conn) net.Conn) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			for in := bufio.NewReader(theirs); ; {
				if _, err := http.ReadRequest(in); err != nil {
					return
				}
				_, _ = io.WriteString(theirs, text)
			}
		}()
		return wrap(ours), nil
	}
}

// heldBody is like a server's request body: neither method returns until it is let go.
type heldBody chan struct{}

func (b heldBody) Read([]byte) (int, error) { <-b; return 0, io.EOF }
func (b heldBody) Close() error             { <-b; return nil }

func TestAnEarlyResponseDoesNotWaitForTheBodyToClose(t *testing.T) {
	for _, m := range []servertest.Mode{hazardH1, hazardH2} {
		s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close")
			http.Error(w, "no", http.StatusUnauthorized)
		}))
		body := make(heldBody)
		defer close(body)
		if got := hazardBody(t, hazardClient(t, client.Config{}), post(s.URL("/"), body)); got != "no\n" {
			t.Errorf("%v: got %q", m, got)
		}
	}
}

func TestABrokenURLKeepsItsSecretsToo(t *testing.T) {
	for _, bad := range []string{"/x?mail=a@b.c&token=SECRET", "http://h:port/?a@b&SECRET", "http://u:SECRET/@h/", "http://u:SE?CRET@h/"} {
		if _, err := hazardClient(t, client.Config{}).Get(t.Context(), bad); err == nil || strings.Contains(err.Error(), "CRET") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}

func TestSentCoversEveryAttemptOfAMiddleware(t *testing.T) {
	s := servertest.Start(t, hazardH1, http.NotFoundHandler())
	c := hazardClient(t, client.Config{Middleware: []func(http.RoundTripper) http.RoundTripper{func(next http.RoundTripper) http.RoundTripper {
		return tripper(func(req *http.Request) (*http.Response, error) {
			if resp, err := next.RoundTrip(req); err == nil {
				resp.Body.Close()
			}
			req = req.Clone(req.Context())
			req.Header.Set("Bad", "\n")
			return next.RoundTrip(req)
		})
	}}})
	_, err := c.Do(t.Context(), &client.Request{Method: http.MethodPost, URL: s.URL("/")})
	if failure, ok := errors.AsType[*client.Error](err); !ok || !failure.Sent {
		t.Errorf("got %#v, want Sent", err)
	}
}

// adapterConn ignores deadlines, and takes its own close for the peer's.
type adapterConn struct{ net.Conn }

func (adapterConn) SetReadDeadline(time.Time) error { return nil }

func (c adapterConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

func TestConnectionsThatAreOnlyRoughlyNetConns(t *testing.T) {
	adapt := func(c net.Conn) net.Conn { return adapterConn{c} }
	c := hazardClient(t, client.Config{DialContext: hazardPipe(okWith("ok"), adapt)})
	for range 2 {
		if got := hazardBody(t, c, get("http://pipe/")); got != "ok" {
			t.Errorf("got %q", got)
		}
	}

	for _, unfinished := range []string{
		"HTTP/1.1 200 OK\r\n\r\nhalf",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nSum: 1\r\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			resp, err := hazardClient(t, client.Config{DialContext: hazardPipe(unfinished, adapt)}).Get(t.Context(), "http://pipe/")
			if err != nil {
				t.Fatal(err)
			}
			if _, err := resp.Bytes(); !errors.Is(err, context.DeadlineExceeded) || resp.Trailer("Sum") != "" {
				t.Errorf("%q ended with %v", unfinished, err)
			}
		})
	}
}

func TestADialThatHangsHoldsUpNobodyElse(t *testing.T) {
	gate := servertest.NewGate(t)
	s := servertest.Start(t, hazardH1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			gate.Hold()
		} else {
			w.Header().Set("Connection", "close")
		}
	}))
	var dials atomic.Int32
	hanging := make(chan struct{})
	c := hazardClient(t, client.Config{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) == 2 {
			close(hanging)
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return dialLoopback(ctx, network, addr)
	}})
	go func() { _, _ = c.Get(t.Context(), s.URL("/hold")) }()
	gate.Await(1)
	go func() { <-hanging; gate.Open() }()
	hazardBody(t, c, get(s.URL("/"))) // gets the first connection, and leaves its dial behind
	hazardBody(t, c, get(s.URL("/")))
}

func TestRequestsAreFittedToHTTP2(t *testing.T) {
	s := servertest.Start(t, hazardH2, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Proto+" "+r.RequestURI+" "+r.Header.Get("Te"))
	}), func(s *ramjet.Server) { s.MaxHeaderBytes = 4096 })
	c := hazardClient(t, client.Config{})

	_, err := c.Do(t.Context(), &client.Request{URL: s.URL("/"), Header: http.Header{"Large": {servertest.Payload(100_000)}}})
	if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Sent {
		t.Errorf("headers past the server's limit: got %v, want them unsent", err)
	}

	host := s.Addr.String()
	resp, err := c.RoundTrip(&http.Request{
		URL: &url.URL{Scheme: "https", Host: host, Opaque: "//" + host + "/a%2Fb"}, Header: http.Header{"Te": {"gzip, trailers"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got, _ := io.ReadAll(resp.Body); string(got) != "HTTP/2.0 /a%2Fb trailers" {
		t.Errorf("the server saw %q", got)
	}
}

func TestTokensStayWithTheirOrigin(t *testing.T) {
	other := servertest.Start(t, hazardH1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Private-Token")+r.Header.Get("X-Goog-Api-Key")+r.Header.Get("X-Trace"))
	}))
	s := servertest.Start(t, hazardH1, http.RedirectHandler(other.URL("/"), http.StatusFound))
	req := client.Request{URL: s.URL("/"), Header: http.Header{"Private-Token": {"a"}, "x-goog-api-key": {"b"}, "X-Trace": {"kept"}}}
	if got := hazardBody(t, hazardClient(t, client.Config{}), req); got != "kept" {
		t.Errorf("the other origin saw %q", got)
	}
}
