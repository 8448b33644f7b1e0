package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/gateway"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestUpstreamWithNoValidResponseGives502(t *testing.T) {
	for name, upstream := range map[string]string{
		"refuses":     refusing(t),
		"hangs up":    canned(t, ""),
		"is not HTTP": canned(t, "220 ready\r\n\r\n"),
		"cuts a head": canned(t, "HTTP/1.1 200 OK\r\nContent-"),
		"only a head": canned(t, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"),
		"two lengths": canned(t, "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
		"has no TLS":  "https" + strings.TrimPrefix(origin(t, says("")), "http"),
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, plain, layered(), upstream)
			if _, body := s.expect(s.request("GET /?token=secret", nil), 502); body != "Bad Gateway\n" {
				t.Errorf("the client is told %q", body)
			}
			if log := s.log.String(); !strings.Contains(log, "status=502") || strings.Contains(log, "secret") {
				t.Errorf("logged %q", log)
			}
		})
	}
}

func TestSilentUpstreamGives504(t *testing.T) {
	everyRoute(t, func(t *testing.T, r route) {
		r.cfg.Timeout = 20 * time.Millisecond
		s := r.to(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		s.get(504)
		s.expect(s.request("POST /", strings.NewReader("body")), 504)
	})
}

// counted is an upstream that answers with a status, and the count of its requests.
func counted(t *testing.T, status int) (string, *atomic.Int32) {
	n := new(atomic.Int32)
	return origin(t, func(w http.ResponseWriter, r *http.Request) {
		n.Add(1)
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}), n
}

func TestOpenCircuitsGive503(t *testing.T) {
	a, _ := counted(t, 500)
	b, _ := counted(t, 500)
	s := serve(t, plain, gateway.Config{Breaker: &breaker.Config{MinRequests: 2, Window: time.Hour, OpenFor: time.Hour}}, a, b)
	for range 4 {
		s.get(500)
	}
	resp, _ := s.get(503)
	expectFields(t, resp.Header, map[string]string{"Retry-After": "5"})
}

func TestRateLimitGives429AndSparesTheCache(t *testing.T) {
	cfg := layered()
	cfg.RateLimit = &ratelimit.Config{Rate: 0.001, Burst: 1, MaxWait: time.Second}
	s := serve(t, plain, cfg, origin(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Cache-Control", "max-age=600") }))
	s.get(200)
	resp, _ := s.expect(s.request("GET /other", nil), 429)
	expectFields(t, resp.Header, map[string]string{"Retry-After": "1"})
	resp, _ = s.get(200)
	expectFields(t, resp.Header, map[string]string{"Cache-Status": "ramjet; hit"})
}

func TestMalformedUploadGives400AndCountsAgainstNoUpstream(t *testing.T) {
	upstream, _ := counted(t, 200)
	s := serve(t, plain, gateway.Config{Breaker: &breaker.Config{MinRequests: 1, OpenFor: time.Hour}}, upstream)
	c := s.Dial()
	c.Send(servertest.Head("POST", "/", "Transfer-Encoding: chunked") + "1\r\na\r\nzz\r\n")
	if got := c.Response(); got.Status != http.StatusBadRequest {
		t.Errorf("got %v", got)
	}
	s.get(200)
}

func TestOnlyWhatIsSafeIsRetried(t *testing.T) {
	for _, tt := range []struct {
		request, body, field string
		attempts             int32
	}{
		{"GET /", "", "Accept: */*", 3},
		{"PUT /", "small", "Accept: */*", 3},
		{"POST /", "small", "Idempotency-Key: 1", 3},
		{"POST /", "small", "Accept: */*", 1},
		{"PUT /", servertest.Payload(100 << 10), "Accept: */*", 1},
	} {
		upstream, n := counted(t, 503)
		s := serve(t, plain, retrying(), upstream)
		if _, body := s.expect(s.request(tt.request, strings.NewReader(tt.body), tt.field), 503); body != tt.body || n.Load() != tt.attempts {
			t.Errorf("%s, %s: %d attempts, the last with %d of %d bytes; want %d", tt.request, tt.field, n.Load(), len(body), len(tt.body), tt.attempts)
		}
	}
}

func TestUpstreamsTakeTurns(t *testing.T) {
	s := serve(t, plain, gateway.Config{}, origin(t, says("a")), origin(t, says("b")), origin(t, says("c")))
	counts := map[string]int{}
	for range 30 {
		_, name := s.get(200)
		counts[name]++
	}
	if got := fmt.Sprint(counts); got != "map[a:10 b:10 c:10]" {
		t.Errorf("got %s", got)
	}
}

func TestUnsentRequestMovesOnWithoutRetries(t *testing.T) {
	live, n := counted(t, 200)
	s := serve(t, plain, gateway.Config{}, refusing(t), refusing(t), live)
	for range 6 {
		if _, body := s.expect(s.request("POST /", strings.NewReader("order")), 200); body != "order" {
			t.Errorf("the upstream got %q", body)
		}
	}
	if n.Load() != 6 {
		t.Errorf("6 requests arrived %d times", n.Load())
	}
}

func TestRequestThatMovesOnGetsOnlyItsUpstreamsPath(t *testing.T) {
	live := origin(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
	for _, base := range []string{"", "/live"} {
		s := serve(t, plain, gateway.Config{}, live+base, refusing(t)+"/dead", refusing(t))
		for range 3 {
			if _, got := s.get(200); got != base+"/" {
				t.Errorf("got %q, want %q", got, base+"/")
			}
		}
	}
}

func TestFailedUpstreamRestsAndReturns(t *testing.T) {
	var failures atomic.Int32
	var well atomic.Bool
	s := serve(t, plain, retrying(), origin(t, says("steady")), origin(t, func(w http.ResponseWriter, _ *http.Request) {
		if !well.Load() {
			failures.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	start := time.Now()
	for range 40 {
		s.get(200)
	}
	if got, most := failures.Load(), 1+int32(time.Since(start)/time.Second); got < 1 || got > most {
		t.Errorf("the failed upstream was asked %d times, want 1 to %d", got, most)
	}
	well.Store(true)
	servertest.Eventually(t, "the upstream's return", func() bool { _, body := s.get(200); return body == "" })
}

func TestCacheSpansUpstreamsButNotHosts(t *testing.T) {
	var calls atomic.Int32
	h := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprint(w, calls.Add(1))
	}
	s := serve(t, plain, layered(), origin(t, h), origin(t, h))
	s.get(200)
	var callers sync.WaitGroup
	for range 20 {
		req := s.request("GET /", nil)
		callers.Go(func() {
			if _, body, err := s.fetch(req); body != "1" || err != nil {
				t.Errorf("got %q, %v", body, err)
			}
		})
	}
	callers.Wait()
	other := s.request("GET /", nil)
	other.Host = "other.test"
	if _, body := s.expect(other, 200); body != "2" {
		t.Errorf("another host got response %s", body)
	}
}
