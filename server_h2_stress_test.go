package ramjet_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// Streams, contexts and buffers change hands as fast as possible, on connections
// that come and go. Whatever arrives must be its own request's.
func TestH2KeepsStreamsApartUnderStress(t *testing.T) {
	payload := st.Payload(300_000)
	onH2Engines(t, func(t *testing.T, m st.Mode) {
		s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var from, to, fate int
			_, _ = fmt.Sscanf(r.URL.Path, "/%d/%d/%d", &from, &to, &fate)
			w.Header().Set("Path", r.URL.Path)
			if fate%2 == 0 {
				if body, err := io.ReadAll(r.Body); !strings.HasPrefix(payload[from:to], string(body)) || err == nil && len(body) != to-from {
					t.Errorf("%s: the handler read %s, %v", r.URL.Path, st.Abridge(string(body)), err)
				}
			}
			middle := (from + to) / 2
			if say(w, payload[from:middle]); fate%3 == 0 {
				flushNow(w)
			}
			if fate == fateAbort {
				panic(http.ErrAbortHandler)
			}
			say(w, payload[middle:to])
			w.Header().Set(http.TrailerPrefix+"Path", r.URL.Path)
		}), withHTTP2(http.HTTP2Config{MaxReceiveBufferPerStream: 50_000, MaxReceiveBufferPerConnection: 200_000}))

		seed, until := rand.Uint64(), time.Now().Add(time.Second)
		t.Log("seed", seed)
		var wg sync.WaitGroup
		for i := range uint64(2) {
			wg.Go(func() {
				t.Run("client", func(t *testing.T) {
					random := rand.New(rand.NewPCG(seed, i))
					for n := 0; n == 0 || n < 200 && time.Now().Before(until); n++ {
						stressConnection(t, s, random, payload)
					}
				})
			})
		}
		wg.Wait()
	})
}

const fateAbort, fateCancel, fateCancelUpload, fates = 0, 1, 2, 10

func stressConnection(t *testing.T, s *st.Server, random *rand.Rand, payload string) {
	var config *tls.Config
	if s.Mode.TLS {
		config = st.H2TLS()
	}
	c := st.Dial(t, s.Addr, config)
	defer c.Reset()
	c.Send(http2.ClientPreface)
	p := st.NewPeer(c).Greet(streamWindow(1 << (10 + random.IntN(10)))) // some read slowly
	type request struct {
		*st.Stream
		path, want string
		fate       int
	}
	var requests []request
	for range 1 + random.IntN(40) {
		from := random.IntN(len(payload) / 2)
		to := from + random.IntN(1<<random.IntN(18))
		r := request{want: payload[from:to], fate: random.IntN(fates)}
		r.path = fmt.Sprintf("/%d/%d/%d", from, to, r.fate)
		r.Stream = p.Post(r.path, fmt.Sprint("priority: u=", random.IntN(8)))
		if r.fate == fateCancelUpload {
			r.Send(r.want[:len(r.want)/2]).Cancel()
		} else if r.Send(r.want).End(); r.fate == fateCancel {
			r.Await(random.IntN(len(r.want) + 1)).Cancel()
		}
		requests = append(requests, r)
	}
	hangsUp := random.IntN(4) == 0
	for _, r := range requests {
		switch {
		case hangsUp || r.fate == fateCancel || r.fate == fateCancelUpload:
		case r.fate == fateAbort:
			r.ExpectReset(http2.ErrCodeInternal)
		default:
			if res := r.Expect(200, r.want); res.Trailer.Get("Path") != r.path {
				t.Errorf("%s: got\n%v", r.path, res)
			}
		}
		if !strings.HasPrefix(r.want, string(r.Body)) || r.Head != nil && r.Head.Header.Get("Path") != r.path {
			t.Errorf("%s: got\n%v", r.path, r.Stream)
		}
	}
}
