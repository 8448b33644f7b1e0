package retry_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func wrap(t *testing.T, next http.RoundTripper, cfg retry.Config) *retry.Transport {
	t.Helper()
	rt, err := retry.New(next, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

func TestDefaultStatuses(t *testing.T) {
	for status, requests := range map[int]int{200: 1, 304: 1, 400: 1, 408: 1, 500: 1, 501: 1, 505: 1, 429: 4, 502: 4, 503: 4, 504: 4} {
		lt.Run(t, strconv.Itoa(status), func(t *testing.T) {
			o := lt.Script(lt.Status(status))
			lt.WantGet(t, wrap(t, o, retry.Config{}), strconv.Itoa(status))
			o.Want(t, requests)
		})
	}
}

func TestDefaultErrors(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		attempts int
		sent     bool
	}{
		"reset":           {lt.ErrReset, 4, true},
		"refused":         {lt.ErrDial, 4, false},
		"resolver down":   {&net.DNSError{IsTemporary: true}, 4, true},
		"unknown host":    {&net.DNSError{IsNotFound: true}, 1, true},
		"bad certificate": {&tls.CertificateVerificationError{Err: lt.ErrReset}, 1, true},
	} {
		lt.Run(t, name, func(t *testing.T) {
			o := lt.Script(lt.Fail(c.err))
			_, err := lt.Get(t.Context(), wrap(t, o, retry.Config{}))
			lt.WantError(t, err, c.err, c.attempts, c.sent)
			o.Want(t, c.attempts)
		})
	}
}

func TestMaxRetriesReturnsTheLastResponse(t *testing.T) {
	for retries, want := range map[int]string{-1: "502", 1: "429", 0: "504", 9: "200"} {
		lt.Run(t, strconv.Itoa(retries), func(t *testing.T) {
			o := lt.Script(lt.Status(502), lt.Status(429), lt.Fail(lt.ErrReset), lt.Status(504), lt.Status(200))
			lt.WantGet(t, wrap(t, o, retry.Config{MaxRetries: retries}), want)
		})
	}
}

func TestPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := lt.Script(lt.Status(409), lt.Status(503))
		rt := wrap(t, o, retry.Config{Policy: func(_ *http.Request, resp *http.Response, _ error) bool { return resp.StatusCode == 409 }})
		lt.WantGet(t, rt, "503")
		o.Want(t, 2)

		o.Become(lt.Status(409))
		if got, err := lt.Do(rt, lt.Request(t.Context(), "POST", lt.URL, nil)); got != "409" {
			t.Errorf("got %q, %v", got, err)
		}
		o.Want(t, 1)
	})
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	reset, refused, busy := lt.Fail(lt.ErrReset), lt.Fail(lt.ErrDial), lt.Status(503)
	const streamed, replayable, unrepeatable = 0, 1, 2
	for name, c := range map[string]struct {
		method, key string
		body        int
		first       lt.Step
		repeated    bool
	}{
		"PUT":                     {"PUT", "", replayable, busy, true},
		"DELETE":                  {"DELETE", "", replayable, reset, true},
		"POST answered":           {"POST", "", replayable, busy, false},
		"POST reset":              {"POST", "", replayable, reset, false},
		"PATCH reset":             {"PATCH", "", replayable, reset, false},
		"POST with a key":         {"POST", "Idempotency-Key", replayable, busy, true},
		"key in lower case":       {"POST", "idempotency-key", replayable, busy, true},
		"POST not sent":           {"POST", "", replayable, refused, true},
		"streamed POST not sent":  {"POST", "", streamed, refused, true},
		"streamed PUT, untouched": {"PUT", "", streamed, reset, true},
		"streamed PUT, read":      {"PUT", "", streamed, busy, false},
		"GetBody fails":           {"PUT", "", unrepeatable, busy, false},
	} {
		for _, hedgeAfter := range []time.Duration{0, time.Hour} {
			lt.Run(t, name, func(t *testing.T) {
				bodies := []*lt.Body{lt.NewBody(" content")}
				req := lt.Request(t.Context(), c.method, lt.URL, bodies[0])
				if c.key != "" {
					req.Header[c.key] = []string{"1"}
				}
				if c.body != streamed {
					req.GetBody = func() (io.ReadCloser, error) {
						if c.body == unrepeatable {
							return nil, fs.ErrNotExist
						}
						bodies = append(bodies, lt.NewBody(" content"))
						return bodies[len(bodies)-1], nil
					}
				}
				got, err := lt.Do(wrap(t, lt.Script(c.first, lt.Status(200)), retry.Config{HedgeAfter: hedgeAfter}), req)
				if c.repeated && got != "200 content" || !c.repeated && got != "503 content" && !errors.Is(err, lt.ErrReset) {
					t.Errorf("got %q, %v", got, err)
				}
				for _, body := range bodies {
					body.WantClosed(t)
				}
			})
		}
	}
}

func TestStreamedBodyIsClosedOnceHoweverTheCallEnds(t *testing.T) {
	for name, c := range map[string]struct {
		cfg      retry.Config
		cause    error
		attempts int
	}{
		"tries run out":   {retry.Config{}, lt.ErrDial, 4},
		"budget runs out": {retry.Config{BudgetFloor: 1}, lt.ErrDial, 2},
		"cancelled":       {retry.Config{BaseDelay: time.Hour, Jitter: retry.DecorrelatedJitter}, context.Canceled, 1},
	} {
		lt.Run(t, name, func(t *testing.T) {
			body := lt.NewBody("content")
			_, err := lt.Do(wrap(t, lt.Fail(lt.ErrDial), c.cfg), lt.Request(lt.CancelledAfter(t, time.Minute), "POST", lt.URL, body))
			lt.WantError(t, err, c.cause, c.attempts, false)
			body.WantClosed(t)
		})
	}
}

func TestSentIsRememberedOverAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := lt.Get(t.Context(), wrap(t, lt.Script(lt.Status(503), lt.Fail(lt.ErrDial)), retry.Config{}))
		lt.WantError(t, err, lt.ErrDial, 4, true)
		if _, ok := errors.AsType[*net.OpError](err); !ok || !strings.HasPrefix(err.Error(), `GET "`+lt.SafeURL+`": after 4 attempts`) {
			t.Errorf("got %v", err)
		}
	})
}

func TestConfigErrorsNameTheField(t *testing.T) {
	for field, cfgs := range map[string][]retry.Config{
		"BaseDelay":      {{BaseDelay: -1}, {BaseDelay: 2, MaxDelay: 1}},
		"MaxDelay":       {{MaxDelay: -1}},
		"MaxRetryAfter":  {{MaxRetryAfter: -1}},
		"AttemptTimeout": {{AttemptTimeout: -1}},
		"HedgeAfter":     {{HedgeAfter: -1}},
		"BudgetFloor":    {{BudgetFloor: -1}},
		"BudgetRatio":    {{BudgetRatio: -1}, {BudgetRatio: math.NaN()}, {BudgetRatio: math.Inf(1)}},
		"Jitter":         {{Jitter: 2}},
	} {
		for _, cfg := range cfgs {
			if _, err := retry.New(nil, cfg); err == nil || !strings.HasPrefix(err.Error(), "retry: Config."+field+" ") {
				t.Errorf("%s: got %v", field, err)
			}
		}
	}
}
