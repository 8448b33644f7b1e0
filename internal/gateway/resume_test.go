package gateway_test

import (
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/internal/gateway"
	"github.com/ramjet/ramjet/internal/servertest"
)

// cutsFirst returns two upstreams. Whichever is asked first sends n bytes of body and
// dies; later requests go to rest.
func cutsFirst(t *testing.T, body string, n int, sized bool, rest http.HandlerFunc) []string {
	var asked atomic.Bool
	h := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Cache-Control", "max-age=60")
		if sized {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		if asked.Swap(true) {
			rest(w, r)
			return
		}
		flush(w, body[:n])
		panic(http.ErrAbortHandler)
	}
	return []string{origin(t, h), origin(t, h)}
}

func TestCutBodyGoesOnFromAnotherUpstream(t *testing.T) {
	body := servertest.Payload(100 << 10)
	for name, cfg := range map[string]gateway.Config{"retry": retrying(), "cache": layered()} {
		for _, sized := range []bool{true, false} {
			for _, n := range []int{0, 1, 70 << 10} {
				s := serve(t, plain, cfg, cutsFirst(t, body, n, sized, says(body))...)
				for range 2 {
					if _, got, err := s.fetch(s.request("GET /", nil)); got != body || err != nil {
						t.Errorf("%s, sized %t, cut at %d: got %s, %v", name, sized, n, servertest.Abridge(got), err)
					}
				}
			}
		}
	}
}

func TestResumedBodyHasItsTrailers(t *testing.T) {
	s := serve(t, plain, retrying(), cutsFirst(t, "whole", 2, false, func(w http.ResponseWriter, _ *http.Request) {
		flush(w, "whole")
		w.Header().Set(http.TrailerPrefix+"Sum", "42")
	})...)
	resp, _ := s.get(200)
	expectFields(t, resp.Trailer, map[string]string{"Sum": "42"})
}

func TestDifferentResponsesAreNeverSpliced(t *testing.T) {
	const body = "0123456789"
	with := func(name, value string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(name, value)
			_, _ = io.WriteString(w, body)
		}
	}
	for name, tt := range map[string]struct {
		request string
		cfg     gateway.Config
		second  http.HandlerFunc
	}{
		"other bytes":   {"GET /", retrying(), says("012x456789")},
		"shorter":       {"GET /", retrying(), says("012")},
		"other version": {"GET /", retrying(), with("Etag", `"2"`)},
		"other session": {"GET /", retrying(), with("Set-Cookie", "id=2")},
		"other status":  {"GET /", retrying(), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(404); flush(w, body) }},
		"cut again":     {"GET /", retrying(), func(w http.ResponseWriter, _ *http.Request) { flush(w, body[:7]); panic(http.ErrAbortHandler) }},
		"not a GET":     {"POST /", retrying(), says(body)},
		"no retries":    {"GET /", gateway.Config{}, says(body)},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, plain, tt.cfg, cutsFirst(t, body, 5, false, tt.second)...)
			if _, got, err := s.fetch(s.request(tt.request, nil)); err == nil {
				t.Errorf("%q passed for whole", got)
			}
		})
	}
}

func TestUpstreamsThatAllCutBodiesGetLittleMoreLoad(t *testing.T) {
	var calls atomic.Int32
	h := func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		flush(w, "part")
		panic(http.ErrAbortHandler)
	}
	s := serve(t, plain, retrying(), origin(t, h), origin(t, h))
	const offered = 40
	start := time.Now()
	for range offered {
		_, _, _ = s.fetch(s.request("GET /", nil))
	}
	if got, most := calls.Load(), offered+2*(1+int32(time.Since(start)/time.Second)); got > most {
		t.Errorf("%d requests made %d calls, want at most %d", offered, got, most)
	}
}
