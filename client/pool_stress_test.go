package client_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// Callers give up and the server closes at random. A request that nothing was done
// to must succeed, with its own content, and the server must see none twice.
func TestPoolStress(t *testing.T) {
	const callers, rounds = 12, 300
	seed := rand.Uint64()
	t.Log("seed", seed)
	servertest.Run(t, servertest.WithH2(servertest.ModesOf(servertest.NetHTTP, servertest.Auto)), func(t *testing.T, m servertest.Mode) {
		var seen sync.Map
		s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, again := seen.LoadOrStore(r.URL.Path, true); again {
				t.Errorf("%s came twice", r.URL.Path)
			}
			body, err := io.ReadAll(r.Body)
			if r.URL.RawQuery == "close" {
				w.Header().Set("Connection", "close")
			}
			_, _ = w.Write(body)
			if err != nil || r.URL.RawQuery == "abort" {
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			}
		}), h2StreamLimit(8))
		c := poolNew(t, m, client.Config{MaxConnsPerHost: 4, MaxIdleConnsPerHost: 3, IdleConnTimeout: 5 * time.Millisecond, Timeout: servertest.Patience})
		var all sync.WaitGroup
		var ids atomic.Int64
		until := time.Now().Add(1500 * time.Millisecond)
		for caller := range uint64(callers) {
			all.Go(func() {
				random := rand.New(rand.NewPCG(seed, caller))
				for i := 0; i < rounds && (i < 5 || time.Now().Before(until)) && !t.Failed(); i++ {
					if err := poolStressOnce(t.Context(), c, s.URL("/"+strconv.FormatInt(ids.Add(1), 10)), random); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		c.awaitOpen(0) // a connection that is still leased never expires
	})
}

func poolStressOnce(ctx context.Context, c *poolClient, url string, random *rand.Rand) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	content := poolNoise()[random.IntN(1<<20):][:random.IntN(1<<random.IntN(18))]
	body := poolOpaque(content)
	if random.IntN(2) == 0 {
		body = strings.NewReader(content)
	}
	const cancelled, cancelledAtHead, unread, closing, aborted, closingIdle = 0, 1, 2, 3, 4, 5
	fate := random.IntN(20)
	switch fate {
	case cancelled:
		defer time.AfterFunc(time.Duration(random.IntN(1<<random.IntN(24))), cancel).Stop()
	case closing:
		url += "?close"
	case aborted:
		url += "?abort"
	case closingIdle:
		c.CloseIdleConnections()
	}
	var got []byte
	resp, err := c.Post(ctx, url, "", body)
	if err == nil {
		switch fate {
		case unread:
			return resp.Close()
		case cancelledAtHead:
			cancel()
		}
		got, err = resp.Bytes()
	}
	switch {
	case fate == aborted && err == nil:
		return errors.New(url + ": a cut body looked whole")
	case fate == aborted, fate <= cancelledAtHead && errors.Is(err, context.Canceled):
		return nil
	case err == nil && string(got) != content:
		return errors.New(url + ": the wrong content")
	}
	return err
}
