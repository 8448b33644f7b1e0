package cache_test

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
)

func TestInvalidation(t *testing.T) {
	const varied = fresh + " | Vary: Accept"
	scripts := []script{
		{name: "of every variant and user", steps: []step{
			{ask: "Accept: a", reply: varied}, {ask: "Accept: b", reply: varied}, {ask: "Cookie: ann", reply: varied},
			{method: "POST", ask: "Cookie: bob", reply: "200"},
			{ask: "Accept: a", reply: varied}, {ask: "Accept: b", reply: varied}, {ask: "Cookie: ann", reply: varied},
		}},
		{name: "by a failure that may have come too late", steps: []step{{reply: fresh}, {method: "PUT", reply: "down", want: "error"}, {reply: "200"}}},
		{name: "not by a refusal", steps: []step{{reply: fresh}, {method: "PUT", reply: "403"}, {want: first}}},
		{name: "not by a safe method", steps: []step{{reply: fresh}, {method: "OPTIONS", reply: fresh}, {want: first}}},
		{name: "not by another origin", steps: []step{{reply: fresh}, {method: "POST", url: "https://other.test/", reply: "201 | Location: " + site + "/a"}, {want: first}}},
	}
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE", "FROB"} {
		scripts = append(scripts, script{name: method, steps: []step{{reply: fresh}, {method: method, reply: fresh, status: "fwd=method"}, {reply: "200"}}})
	}
	for _, name := range []string{"Location", "Content-Location"} {
		scripts = append(scripts, script{name: name, steps: []step{{reply: fresh}, {method: "POST", url: site + "/b", reply: "201 | " + name + ": a"}, {reply: "200"}}})
	}
	runScripts(t, scripts)
}

// A counter is a resource whose state is the number of changes to it.
type counter struct {
	atomic.Int64
	beforeAnswer func()
}

func (c *counter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodPost {
		return response(req, "200", strconv.FormatInt(c.Add(1), 10)), nil
	}
	resp := response(req, fresh+", stale-while-revalidate=60", strconv.FormatInt(c.Load(), 10))
	if c.beforeAnswer != nil {
		c.beforeAnswer()
	}
	return resp, nil
}

func TestChangeOutrunsGet(t *testing.T) {
	for name, begin := range map[string]func(*testing.T, *cache.Transport){
		"its head is on the way": func(t *testing.T, c *cache.Transport) { go mustFetch(t, c, "GET", site, "") },
		"its body is unread": func(t *testing.T, c *cache.Transport) {
			resp, _ := c.RoundTrip(newRequest(t.Context(), "GET", site, ""))
			time.AfterFunc(second, func() { _, _ = io.Copy(io.Discard, resp.Body) })
		},
		"it is in the background": func(t *testing.T, c *cache.Transport) {
			mustFetch(t, c, "GET", site, "")
			time.Sleep(70 * second)
			mustFetch(t, c, "GET", site, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCache(t, &counter{beforeAnswer: func() { time.Sleep(second) }}, cache.Config{})
				begin(t, c)
				synctest.Wait()
				mustFetch(t, c, "POST", site, "")
				time.Sleep(2 * second)
				if got := mustFetch(t, c, "GET", site, ""); got != "1" {
					t.Errorf("after the change the state is %s", got)
				}
			})
		})
	}
}

// A slowStore is like one across a network: others act while a call is under way.
type slowStore struct{ cache.Store }

func (s slowStore) Set(ctx context.Context, key string, e *cache.Entry, ttl time.Duration) {
	time.Sleep(50 * time.Microsecond)
	s.Store.Set(ctx, key, e, ttl)
	time.Sleep(50 * time.Microsecond)
}

func TestWritersReadTheirWrites(t *testing.T) {
	c := newClient(t, client.Config{
		Transport: new(counter), Cache: &cache.Config{Store: slowStore{cache.NewMemory(1 << 20)}}, Coalesce: &coalesce.Config{},
	})
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 60 {
				written, _ := strconv.Atoi(mustFetch(t, c, "POST", site, ""))
				for range 3 {
					if read, _ := strconv.Atoi(mustFetch(t, c, "GET", site, "")); read < written {
						t.Errorf("read %d after writing %d", read, written)
						return
					}
				}
			}
		})
	}
	wg.Wait()
}

func TestBackgroundRevalidationIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stalling atomic.Bool
		var stalled atomic.Int64
		c := newClient(t, client.Config{Cache: &cache.Config{}, Transport: originFunc(func(req *http.Request) (*http.Response, error) {
			if !stalling.Load() {
				return response(req, fresh+", stale-while-revalidate=600", "old"), nil
			}
			stalled.Add(1)
			defer stalled.Add(-1)
			<-req.Context().Done()
			return nil, req.Context().Err()
		})})
		mustFetch(t, c, "GET", site, "")
		stalling.Store(true)
		time.Sleep(70 * second)
		for _, end := range []func(){func() { time.Sleep(time.Minute) }, func() { c.Close() }} {
			for range 10 {
				ctx, cancel := context.WithCancel(t.Context())
				if _, body, err := fetch(c, newRequest(ctx, "GET", site, "")); body != "old" {
					t.Errorf("got %q, %v", body, err)
				}
				cancel()
			}
			if synctest.Wait(); stalled.Load() != 1 {
				t.Errorf("%d revalidations are under way, want 1", stalled.Load())
			}
			if end(); stalled.Load() != 0 {
				t.Error("the revalidation has not ended")
			}
		}
	})
}

func TestBothDoorsOfAClientNameAResourceAlike(t *testing.T) {
	for _, path := range []string{"", "/a", "/a%20b", "/a%2Fb", "/%C3%A9"} {
		c := newClient(t, client.Config{Cache: &cache.Config{}, Transport: originFunc(func(req *http.Request) (*http.Response, error) {
			return response(req, fresh+" | Location: "+site+path, "body"), nil
		})})
		for i, changed := range []string{site + path, site + "/other"} {
			resp, err := c.Get(t.Context(), site+path)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = resp.Bytes()
			mustFetch(t, c, "GET", site+path, "")
			mustFetch(t, c, "POST", changed, "")
			if got, n := c.Stats().Cache, uint64(i+1); got.Misses != n || got.Hits != n {
				t.Errorf("%q: %+v, want %d misses and hits", path, got, n)
			}
		}
		mustFetch(t, c, "GET", site+path, "")
		if got := c.Stats().Cache; got.Misses != 3 {
			t.Errorf("%q: %+v after a Location named it", path, got)
		}
	}
}

func TestBothDoorsOfAClientGiveTheSameHit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		c := newClient(t, client.Config{Cache: &cache.Config{}, Transport: originFunc(func(req *http.Request) (*http.Response, error) {
			calls++
			return response(req, "200 | Cache-Control: max-age=60 | Many: 2 | Many: 1 | Cache-Status: edge; hit", "body"), nil
		})})
		get := func(ctx context.Context) (http.Header, []byte) {
			resp, err := c.Get(ctx, site+"/a")
			if err != nil {
				t.Fatal(err)
			}
			h := http.Header{}
			for name, value := range resp.Headers() {
				h.Add(name, value)
			}
			body, _ := resp.Bytes()
			return h, body
		}
		get(t.Context())
		for range 3 {
			time.Sleep(10 * time.Second)
			req, _ := http.NewRequest(http.MethodGet, site+"/a", nil)
			want, err := c.RoundTrip(req)
			h, body := get(t.Context())
			if err != nil || !reflect.DeepEqual(h, want.Header) || string(body) != "body" || calls != 1 {
				t.Fatalf("after %d calls Get gives %v and %q, and RoundTrip %v, %v", calls, h, body, want, err)
			}
			clear(body) // which is the caller's own
		}
		for i, ctx := range []context.Context{cache.WithBypass(t.Context()), cache.WithTTL(t.Context(), time.Second)} {
			if get(ctx); calls != i+2 {
				t.Errorf("override %d: %d calls", i, calls)
			}
		}
		time.Sleep(time.Minute)
		if get(t.Context()); calls != 4 {
			t.Errorf("%d calls once it is stale", calls)
		}
	})
}
