package micro

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
)

const cachedURL = "http://origin.test" + app.FreshPath

// onceOrigin fails the benchmark at its second request, which would be a miss.
type onceOrigin struct {
	b     *testing.B
	asked bool
}

func (o *onceOrigin) RoundTrip(req *http.Request) (*http.Response, error) {
	if o.asked {
		o.b.Fatal("the cache missed")
	}
	o.asked = true
	return &http.Response{
		StatusCode: http.StatusOK, ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header:        http.Header{"Cache-Control": {"max-age=3600"}, "Content-Type": {app.TextType}, "Etag": {`"1"`}},
		ContentLength: int64(len(app.Hello)), Body: io.NopCloser(strings.NewReader(app.Hello)),
	}, nil
}

// benchmarkHit fills a cache with one call of get, and measures the calls after it.
func benchmarkHit(b *testing.B, get func(*client.Client) (io.ReadCloser, error)) {
	c, err := client.New(client.Config{Transport: &onceOrigin{b: b}, Cache: new(cache.Config)})
	if err != nil {
		b.Fatal(err)
	}
	defer c.Close()
	buf := make([]byte, 64)
	fetch := func() {
		body, err := get(c)
		if err != nil {
			b.Fatal(err)
		}
		defer body.Close()
		if n, _ := io.ReadFull(body, buf); string(buf[:n]) != app.Hello {
			b.Fatalf("got %q", buf[:n])
		}
	}
	fetch()
	b.ReportAllocs()
	for b.Loop() {
		fetch()
	}
}

func BenchmarkCacheHit(b *testing.B) {
	b.Run("Get", func(b *testing.B) {
		benchmarkHit(b, func(c *client.Client) (io.ReadCloser, error) { return c.Get(b.Context(), cachedURL) })
	})
	b.Run("RoundTrip", func(b *testing.B) {
		req, err := http.NewRequest(http.MethodGet, cachedURL, nil)
		if err != nil {
			b.Fatal(err)
		}
		benchmarkHit(b, func(c *client.Client) (io.ReadCloser, error) {
			resp, err := c.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			return resp.Body, nil
		})
	})
}

func BenchmarkCacheStoreLookUp(b *testing.B) {
	ctx, store := b.Context(), cache.NewMemory(64<<20)
	keys := make([]string, 1024)
	for i := range keys {
		keys[i] = cachedURL + "?" + strconv.Itoa(i)
		store.Set(ctx, keys[i], new(cache.Entry), time.Hour)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if store.Get(ctx, keys[i%len(keys)]) == nil {
			b.Fatal("the store lost an entry")
		}
	}
}
