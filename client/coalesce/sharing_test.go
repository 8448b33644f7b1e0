package coalesce_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestThousandRequestsMakeOne(t *testing.T) {
	const callers = 1000
	payload := servertest.Payload(50_000)
	for name, build := range map[string]func(*testing.T, coalesce.Config) http.RoundTripper{
		"around net/http": func(t *testing.T, cfg coalesce.Config) http.RoundTripper { return newLayer(t, &http.Transport{}, cfg) },
		"in a client": func(t *testing.T, cfg coalesce.Config) http.RoundTripper {
			return newClient(t, client.Config{Coalesce: &cfg})
		},
		"beneath a cache": func(t *testing.T, cfg coalesce.Config) http.RoundTripper {
			return newClient(t, client.Config{Coalesce: &cfg, Cache: &cache.Config{}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			gate := servertest.NewGate(t)
			srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				gate.Hold()
				w.Header().Set("Cache-Control", "max-age=600")
				fmt.Fprint(w, payload)
			}))
			t.Cleanup(srv.Close)
			var log servertest.Log
			rt := build(t, coalesce.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
			var wg sync.WaitGroup
			defer wg.Wait()
			defer gate.Open()
			for range callers {
				wg.Go(func() {
					caller(func() (*http.Response, error) { return rt.RoundTrip(request(t.Context(), "GET", srv.URL)) }).expect(t, payload)
				})
			}
			servertest.Eventually(t, "all to join", func() bool { return strings.Count(log.String(), "joined a call") == callers-1 })
			gate.Open()
			if wg.Wait(); calls.Load() != 1 {
				t.Errorf("%d upstream requests", calls.Load())
			}
		})
	}
}

func newClient(t *testing.T, cfg client.Config) *client.Client {
	t.Helper()
	c, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestWhoShares(t *testing.T) {
	ctx := context.Background()
	get := func(pairs ...string) *http.Request { return request(ctx, "GET", site, pairs...) }
	otherHost, withBody := get(), get()
	otherHost.Host, withBody.Body = "other.test", io.NopCloser(strings.NewReader("q"))
	const cc, from = "Cache-Control", "X-Forwarded-For"
	for _, tt := range []struct {
		name           string
		a, b           *http.Request
		reply, beneath http.Header
		shared         bool
	}{
		{name: "GETs", a: get(), b: get(), shared: true},
		{name: "HEADs", a: request(ctx, "HEAD", site), b: request(ctx, "HEAD", site), shared: true},
		{name: "GET and HEAD", a: get(), b: request(ctx, "HEAD", site)},
		{name: "POSTs", a: request(ctx, "POST", site), b: request(ctx, "POST", site)},
		{name: "a body", a: get(), b: withBody},
		{name: "upgrades", a: get("Upgrade", "websocket"), b: get("Upgrade", "websocket")},
		{name: "queries", a: get(), b: request(ctx, "GET", site+"?q")},
		{name: "hosts", a: get(), b: otherHost},
		{name: "ranges", a: get("Range", "bytes=0-1"), b: get("Range", "bytes=2-3")},
		{name: "spellings", a: get("accept", "a"), b: get("Accept", "a"), shared: true},
		{name: "ignored fields", a: get("Traceparent", "1", "X-Span", "1"), b: get("Traceparent", "2"), shared: true},
		{name: "an ignored field that it varies by", a: get("X-Span", "1"), b: get(), reply: header("Vary", "x-span")},
		{name: "Vary star", a: get(), b: get(), reply: header("Vary", "*")},
		{name: "one user", a: get("Cookie", "ann"), b: get("Cookie", "ann"), reply: header(cc, "private"), shared: true},
		{name: "two users", a: get("Authorization", "ann"), b: get("Authorization", "bob"), reply: header(cc, "public")},
		{name: "a user and a guest", a: get("x-api-key", "ann"), b: get()},
		{name: "users in URLs", a: request(ctx, "GET", "https://ann@origin.test"), b: request(ctx, "GET", "https://bob@origin.test")},
		{name: "a cookie is set", a: get(), b: get(), reply: header("Set-Cookie", "s=1")},
		{name: "private for a guest", a: get(), b: get(), reply: header(cc, "private")},
		{name: "no-store for a guest", a: get(), b: get(), reply: header(cc, "no-store")},
		{name: "events", a: get(), b: get(), reply: header("Content-Type", "text/event-stream")},
		{name: "addresses", a: get(from, "1"), b: get(from, "2")},
		{name: "addresses, if cacheable", a: get(from, "1"), b: get(from, "2"), reply: header(cc, "max-age=9"), shared: true},
		{name: "credentials added beneath", a: get(), b: get(), beneath: header("Authorization", "ann")},
		{name: "an unknown field added beneath", a: get(), b: get(), beneath: header("X-Tenant", "a")},
		{name: "harmless fields added beneath", a: get(), b: get(), beneath: header("User-Agent", "a", "Traceparent", "1", "X-Span", "1"), shared: true},
		{name: "one added beneath that it varies by", a: get(), b: get(), beneath: header("User-Agent", "a"), reply: header("Vary", "User-Agent")},
	} {
		inBubble(t, tt.name, func(t *testing.T) {
			o := &origin{
				header: tt.reply,
				body:   func(call int64) io.Reader { return strings.NewReader(fmt.Sprint(call)) },
				onSend: func(req *http.Request, _ int64, _ *http.Response) { maps.Copy(req.Header, tt.beneath) },
			}
			c := newLayer(t, o, coalesce.Config{IgnoreHeaders: []string{"x-span"}})
			a, b := start(c, tt.a), start(c, tt.b)
			calls := int64(2)
			if tt.shared {
				calls = 1
			}
			a.expect(t, "1")
			b.expect(t, fmt.Sprint(calls))
			if o.expect(t, calls); (c.Stats().Shared == 1) != tt.shared {
				t.Errorf("%+v", c.Stats())
			}
		})
	}
}

func TestCallFromBeforeAChangeIsNotJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := new(origin)
		c := newLayer(t, o, coalesce.Config{})
		change := start(c, request(t.Context(), "PUT", site))
		time.Sleep(time.Second / 2)
		before := start(c, request(t.Context(), "GET", site))
		change.expect(t, "body")
		start(c, request(t.Context(), "GET", site)).expect(t, "body")
		before.expect(t, "body")
		o.expect(t, 3)
	})
}

func TestEachCallerOwnsItsResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := &origin{header: header("Server", "s"), onSend: func(_ *http.Request, _ int64, resp *http.Response) { resp.Trailer = header("Sum", "1") }}
		c := newLayer(t, o, coalesce.Config{})
		requests := []*http.Request{request(t.Context(), "GET", site), request(t.Context(), "GET", site)}
		for i, each := range []caller{start(c, requests[0]), start(c, requests[1])} {
			each.expect(t, "body")
			resp := each.response(t)
			if resp.Header.Get("Server") != "s" || resp.Trailer.Get("Sum") != "1" || resp.Request != requests[i] {
				t.Errorf("caller %d got %+v", i, resp)
			}
			resp.Header["Server"][0], resp.Trailer["Sum"][0] = "changed", "changed"
		}
		o.expect(t, 1)
	})
}

func TestBadConfigNamesItsField(t *testing.T) {
	for _, tt := range []struct {
		field string
		cfg   coalesce.Config
	}{
		{"MaxBufferBytes", coalesce.Config{MaxBufferBytes: -1}},
		{"IgnoreHeaders", coalesce.Config{IgnoreHeaders: []string{"a b"}}},
		{"IgnoreHeaders", coalesce.Config{IgnoreHeaders: []string{"cookie"}}},
	} {
		if _, err := coalesce.New(nil, tt.cfg); err == nil || !strings.Contains(err.Error(), tt.field) {
			t.Errorf("%+v: got %v", tt.cfg, err)
		}
	}
}
