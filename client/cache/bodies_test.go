package cache_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/internal/servertest"
)

// eachStack runs f with a cache in each of the places where a program may have one.
func eachStack(t *testing.T, f func(*testing.T, http.RoundTripper)) {
	t.Run("around net/http", func(t *testing.T) {
		c := newCache(t, &http.Transport{}, cache.Config{})
		defer c.CloseIdleConnections()
		f(t, c)
	})
	t.Run("in a client", func(t *testing.T) {
		f(t, newClient(t, client.Config{Cache: &cache.Config{}, Coalesce: &coalesce.Config{}}))
	})
}

func isHit(resp *http.Response) bool { return resp.Header.Get("Cache-Status") == "ramjet; hit" }

func TestOnlyWholeBodiesAreStored(t *testing.T) {
	const limit, chunked = 10 << 20, "Transfer-Encoding: chunked\r\n\r\n"
	payload := servertest.Payload(limit + 1)
	sized := func(n int) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", n, payload[:n]) }
	for _, tt := range []struct {
		name, wire, body string
		cut, stored      bool
	}{
		{name: "empty", wire: sized(0), stored: true},
		{name: "chunked", wire: chunked + "2\r\nab\r\n0\r\n\r\n", body: "ab", stored: true},
		{name: "at the limit", wire: sized(limit), body: payload[:limit], stored: true},
		{name: "over the limit", wire: sized(limit + 1), body: payload},
		{name: "over the limit, unannounced", wire: fmt.Sprintf("%s%x\r\n%s\r\n0\r\n\r\n", chunked, limit+1, payload), body: payload},
		{name: "short of its length", wire: "Content-Length: 9\r\n\r\nab", body: "ab", cut: true},
		{name: "without its last chunk", wire: chunked + "2\r\nab\r\n", body: "ab", cut: true},
		{name: "ended by the connection", wire: "\r\nab", body: "ab"},
		{name: "with a trailer", wire: chunked + "2\r\nab\r\n0\r\nSum: 1\r\n\r\n", body: "ab"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nCache-Control: max-age=600\r\nConnection: close\r\n", tt.wire)
			}))
			defer srv.Close()
			eachStack(t, func(t *testing.T, rt http.RoundTripper) {
				for _, wantHit := range []bool{false, tt.stored} {
					resp, body, err := fetch(rt, newRequest(t.Context(), "GET", srv.URL, ""))
					if resp == nil || body != tt.body || (err != nil) != tt.cut {
						t.Fatalf("got %d bytes and %v", len(body), err)
					}
					if isHit(resp) != wantHit {
						t.Errorf("Cache-Status is %q", resp.Header["Cache-Status"])
					}
				}
			})
		})
	}
}

func TestBodyClosedWhileItStallsIsNotStored(t *testing.T) {
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprint(w, "ab")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer srv.Close()
	eachStack(t, func(t *testing.T, rt http.RoundTripper) {
		for range 2 {
			resp, err := rt.RoundTrip(newRequest(t.Context(), "GET", srv.URL, ""))
			if err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(resp.Body, make([]byte, 2)); err != nil || isHit(resp) {
				t.Errorf("got %v, with Cache-Status %q", err, resp.Header["Cache-Status"])
			}
			resp.Body.Close()
		}
	})
}

func TestBodyThatADecoderLeavesUnfinishedIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, originFunc(func(req *http.Request) (*http.Response, error) { return response(req, fresh, "{}\n"), nil }), cache.Config{})
		resp, err := c.RoundTrip(newRequest(t.Context(), "GET", site, ""))
		if err != nil {
			t.Fatal(err)
		}
		if err := json.NewDecoder(resp.Body).Decode(new(any)); err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if body := mustFetch(t, c, "GET", site, "Cache-Control: only-if-cached"); body != "{}\n" {
			t.Errorf("the stored body is %q", body)
		}
	})
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMemoryIsBoundedInBytes(t *testing.T) {
	const bound = 2 << 20
	for _, tt := range []struct {
		name, head, query, ask string
		size, count            int
	}{
		{name: "large bodies", head: fresh, size: 100 << 10, count: 200},
		{name: "empty bodies", head: fresh, count: 16_000},
		{name: "long URLs", head: fresh, query: strings.Repeat("q", 8<<10), count: 2000},
		{name: "many fields", head: fresh + strings.Repeat(" | Link: x", 200), count: 1000},
		{name: "users and variants", head: fresh + " | Vary: Accept", ask: "Cookie: ann", count: 8000},
	} {
		t.Run(tt.name, func(t *testing.T) {
			body := servertest.Payload(tt.size)
			c := newCache(t, originFunc(func(req *http.Request) (*http.Response, error) {
				return response(req, tt.head, body), nil
			}), cache.Config{Store: cache.NewMemory(bound)})
			before := liveHeap()
			var wg sync.WaitGroup
			for worker := range 4 {
				wg.Go(func() {
					for i := worker; i < tt.count; i += 4 {
						mustFetch(t, c, "GET", site+"/"+strconv.Itoa(i)+"?"+tt.query, tt.ask)
					}
				})
			}
			wg.Wait()
			grown := liveHeap() - before
			t.Logf("the heap has grown by %.2f of the bound", float64(grown)/bound)
			if stored := c.Stats().Stored; grown > bound*3/2 || stored != uint64(tt.count) {
				t.Errorf("%d responses have left %d bytes, with a bound of %d", stored, grown, bound)
			}
		})
	}
}

func TestBodiesStillArrivingAreBounded(t *testing.T) {
	const size = 8 << 20
	body, buf := strings.Repeat("x", size), make([]byte, size)
	c := newCache(t, originFunc(func(req *http.Request) (*http.Response, error) { return response(req, fresh, body), nil }), cache.Config{})
	before := liveHeap()
	var unfinished []*http.Response
	for range 16 {
		resp, _ := c.RoundTrip(newRequest(t.Context(), "GET", site, ""))
		if _, err := io.ReadFull(resp.Body, buf[1:]); err != nil {
			t.Fatal(err)
		}
		unfinished = append(unfinished, resp)
	}
	if grown := liveHeap() - before; grown > 72<<20 {
		t.Errorf("unfinished bodies hold %d MiB", grown>>20)
	}
	runtime.KeepAlive(unfinished)
	servertest.Eventually(t, "bodies that were dropped unclosed to make room", func() bool {
		runtime.GC()
		mustFetch(t, c, "GET", site, "")
		return c.Stats().Stored > 0
	})
}
