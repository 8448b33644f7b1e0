package conformance

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/race"
)

const (
	loadClients = 600
	loadStreams = 2       // at once, for each client
	loadBound   = 100_000 // requests for each of those
)

// TestManyClients gives each client a connection of its own that retries nothing.
// Every body is a different piece of the same noise, so a mix-up cannot pass.
func TestManyClients(t *testing.T) {
	length := 15 * time.Second
	if testing.Short() || race.Enabled {
		length = 2 * time.Second
	}
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)

	r := ramjet.NewRouter()
	r.GET("/noise/{from}/{to}", func(c *ramjet.Context) error {
		from, _ := strconv.Atoi(c.Param("from"))
		to, _ := strconv.Atoi(c.Param("to"))
		c.SetHeader("Tag", c.Header("Tag"))
		return c.Blob(http.StatusOK, "application/octet-stream", noise[from:to])
	})
	r.POST("/echo", ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Tag", r.Header.Get("Tag"))
		_, _ = io.Copy(w, r.Body)
	})))

	for _, s := range engines(h2c, h2) {
		t.Run(s.String(), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), length+4*patience)
			defer cancel()
			ctx, fail := context.WithCancelCause(ctx)
			defer fail(nil)
			s.http2 = &http.HTTP2Config{CountError: func(kind string) { fail(fmt.Errorf("protocol error %s", kind)) }}
			site, transport := s.start(t, r), s.newTransport()

			conns := make([]*http.ClientConn, loadClients)
			for i := range conns {
				conn, err := transport.NewClientConn(ctx, s.protocol.scheme(), site.addr)
				must(t, err)
				defer conn.Close()
				conns[i] = conn
			}
			var wg sync.WaitGroup
			var checked atomic.Int64
			end := time.Now().Add(length)
			for i := range loadClients * loadStreams {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(uint64(i), 0))
					for n := 0; n == 0 || n < loadBound && time.Now().Before(end); n++ {
						if err := fetchNoise(ctx, conns[i%loadClients], site.url, noise, random); err != nil {
							fail(err)
							return
						}
						checked.Add(1)
					}
				})
			}
			wg.Wait()
			must(t, context.Cause(ctx))
			t.Logf("%d bodies checked", checked.Load())
		})
	}
}

// fetchNoise downloads or echoes a piece of noise, of up to 128 KiB but mostly small.
func fetchNoise(ctx context.Context, conn *http.ClientConn, url string, noise []byte, random *rand.Rand) error {
	size := random.IntN(1 << random.IntN(18))
	from := random.IntN(len(noise) - size)
	want, tag := noise[from:from+size], fmt.Sprintf("%d/%d", from, from+size)

	method, path, body := http.MethodGet, "/noise/"+tag, io.Reader(nil)
	if random.IntN(2) == 0 {
		method, path, body = http.MethodPost, "/echo", bytes.NewReader(want)
	}
	req, err := http.NewRequestWithContext(ctx, method, url+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Tag", tag)
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, tag, err)
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err != nil || resp.ProtoMajor != 2 || resp.StatusCode != http.StatusOK || resp.Header.Get("Tag") != tag || !bytes.Equal(got, want) {
		return fmt.Errorf("%s %s: got %s %s, %v, %d bytes, %v", method, tag, resp.Proto, resp.Status, resp.Header, len(got), err)
	}
	return nil
}
