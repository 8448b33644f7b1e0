package gateway_test

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/internal/gateway"
	"github.com/ramjet/ramjet/internal/servertest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// origin serves h with net/http, in both versions, and returns its URL.
func origin(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewUnstartedServer(h)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	return s.URL
}

// rawOrigin is an upstream that is given each connection once a request's head has come.
func rawOrigin(t *testing.T, script func(net.Conn, *bufio.Reader, *http.Request)) string {
	return origin(t, func(w http.ResponseWriter, r *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		script(conn, buffered.Reader, r)
	})
}

// canned is an upstream that sends these bytes and hangs up.
func canned(t *testing.T, response string) string {
	return rawOrigin(t, func(c net.Conn, _ *bufio.Reader, _ *http.Request) { _, _ = io.WriteString(c, response) })
}

// refusing returns the URL of a port on which nothing listens. The port is the local end
// of a connection, so that nothing else can take it while the test runs.
func refusing(t *testing.T) string {
	ln := servertest.Listen(t)
	t.Cleanup(func() { ln.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", ln.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

// A site is a gateway on one of Ramjet's servers.
type site struct {
	*servertest.Server
	t      *testing.T
	client *http.Client
	log    *servertest.Log
}

func serve(t *testing.T, m servertest.Mode, cfg gateway.Config, upstreams ...string) *site {
	t.Helper()
	for _, text := range upstreams {
		u, err := gateway.ParseUpstream(text)
		must(t, err)
		cfg.Upstreams = append(cfg.Upstreams, u)
	}
	s := &site{t: t, log: new(servertest.Log)}
	cfg.Logger = slog.New(slog.NewTextHandler(s.log, nil))
	g, err := gateway.New(cfg)
	must(t, err)
	s.Server = servertest.Start(t, m, g)
	t.Cleanup(g.Close)
	s.client = s.Client()
	s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return s
}

// plain is the mode of tests in which the gateway's own server plays no part.
var plain = servertest.Mode{Impl: servertest.Auto}

func retrying() gateway.Config {
	return gateway.Config{Timeout: time.Minute, Retry: &retry.Config{MaxRetries: 2, BaseDelay: time.Millisecond}}
}

func layered() gateway.Config {
	cfg := retrying()
	cfg.Cache = new(cache.Config)
	return cfg
}

// A route is one way through a gateway.
type route struct {
	mode   servertest.Mode
	scheme string
	cfg    gateway.Config
}

// everyRoute runs f for each engine and protocol in front, each protocol behind, and
// with and without layers.
func everyRoute(t *testing.T, f func(*testing.T, route)) {
	for _, scheme := range []string{"http", "h2c"} {
		for name, cfg := range map[string]gateway.Config{"bare": {}, "layered": layered()} {
			t.Run(scheme+"-"+name, func(t *testing.T) {
				servertest.Run(t, servertest.WithH2(servertest.Engines()), func(t *testing.T, m servertest.Mode) {
					f(t, route{m, scheme, cfg})
				})
			})
		}
	}
}

func (r route) to(t *testing.T, h http.HandlerFunc) *site {
	t.Helper()
	return serve(t, r.mode, r.cfg, r.scheme+strings.TrimPrefix(origin(t, h), "http"))
}

// request returns one such as "GET /a", with fields of the form "Name: value".
func (s *site) request(line string, body io.Reader, fields ...string) *http.Request {
	s.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	req, err := http.NewRequest(method, s.URL(target), body)
	must(s.t, err)
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		req.Header.Add(name, value)
	}
	return req
}

func (s *site) open(req *http.Request) *http.Response {
	s.t.Helper()
	resp, err := s.client.Do(req)
	must(s.t, err)
	s.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

// fetch returns the response to req with its body, or why that is not whole.
func (s *site) fetch(req *http.Request) (*http.Response, string, error) {
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp, string(body), err
}

func (s *site) expect(req *http.Request, status int) (*http.Response, string) {
	s.t.Helper()
	resp, body, err := s.fetch(req)
	must(s.t, err)
	if resp.StatusCode != status {
		s.t.Fatalf("%s %s: got %d %.100q, want %d; log: %s", req.Method, req.URL.Path, resp.StatusCode, body, status, s.log)
	}
	return resp, body
}

func (s *site) get(status int) (*http.Response, string) {
	s.t.Helper()
	return s.expect(s.request("GET /", nil), status)
}

func expectText(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("read %s, %v; want %s", servertest.Abridge(string(got[:n])), err, servertest.Abridge(want))
	}
}

func expectEnd(t *testing.T, r io.Reader) {
	t.Helper()
	if rest, err := io.ReadAll(r); err != nil || len(rest) > 0 {
		t.Fatalf("read %q, %v; want a clean end", rest, err)
	}
}

// expectFields compares the named fields of h, with "" for one that must be absent.
func expectFields(t *testing.T, h http.Header, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := h.Values(name); strings.Join(got, ", ") != value || value == "" && len(got) > 0 {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}
