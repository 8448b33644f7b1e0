//go:build !race

package cache_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
)

func TestHitAllocations(t *testing.T) {
	const small = "200 | Cache-Control: max-age=3600 | Content-Type: text/plain"
	for name, head := range map[string]string{
		"few fields":      small,
		"many, and old":   small + ` | Age: 500 | Etag: "v" | Server: s | Link: a | Link: b | Accept-Ranges: bytes | Vary: Accept-Encoding`,
		"one that varies": small + " | Vary: Accept-Encoding",
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t, client.Config{Cache: &cache.Config{}, Transport: originFunc(func(req *http.Request) (*http.Response, error) {
				return response(req, head, "body"), nil
			})})
			const url = site + "/a?b=c"
			mustFetch(t, c, "GET", url, "")
			ctx, buf := t.Context(), make([]byte, 16)
			req := newRequest(ctx, "GET", url, "")
			for door, get := range map[string]func() io.ReadCloser{
				"Get":       func() io.ReadCloser { resp, _ := c.Get(ctx, url); return resp },
				"RoundTrip": func() io.ReadCloser { resp, _ := c.RoundTrip(req); return resp.Body },
			} {
				allocations := testing.AllocsPerRun(500, func() {
					body := get()
					if n, _ := body.Read(buf); string(buf[:n]) != "body" {
						t.Fatalf("got %q", buf[:n])
					}
					body.Close()
				})
				t.Logf("%s: %v allocations", door, allocations)
				if stats := c.Stats().Cache; allocations > 10 || stats.Misses != 1 {
					t.Errorf("%s: %v allocations, want at most 10; %+v", door, allocations, stats)
				}
			}
		})
	}
}

func TestStoreLookUpAllocatesNothing(t *testing.T) {
	ctx, store, e := t.Context(), cache.NewMemory(1<<20), new(cache.Entry)
	store.Set(ctx, "key", e, time.Hour)
	if allocations := testing.AllocsPerRun(1000, func() {
		if store.Get(ctx, "key") != e || store.Get(ctx, "other") != nil {
			t.Fatal("the wrong entry")
		}
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
