package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A slowUpstream answers after a delay, unless it heeds its context and that ends first.
type slowUpstream struct {
	delay time.Duration
	deaf  bool
}

func (s slowUpstream) RoundTrip(req *http.Request) (*http.Response, error) {
	ended := make(chan struct{})
	if !s.deaf {
		defer context.AfterFunc(req.Context(), func() { close(ended) })()
	}
	select {
	case <-ended:
		return nil, req.Context().Err()
	case <-time.After(s.delay):
		return &http.Response{Body: io.NopCloser(strings.NewReader("")), Request: req}, nil
	}
}

func TestAttemptEndsWithItsTimeOrItsClient(t *testing.T) {
	const never, ms = time.Hour, time.Millisecond
	for name, tt := range map[string]struct {
		limit, leaves time.Duration
		upstream      slowUpstream
		takes         time.Duration
		err           error
	}{
		"quick answer":        {time.Second, never, slowUpstream{delay: ms}, ms, nil},
		"slow answer":         {time.Second, never, slowUpstream{delay: 999 * ms}, 999 * ms, nil},
		"silence":             {time.Second, never, slowUpstream{delay: never}, time.Second, errSilent},
		"short limit":         {ms, never, slowUpstream{delay: never}, ms, errSilent},
		"answer too late":     {time.Second, never, slowUpstream{delay: time.Minute, deaf: true}, time.Minute, errSilent},
		"client leaves early": {time.Second, ms, slowUpstream{delay: never}, unwatchedTime, context.Canceled},
		"client leaves late":  {time.Second, 500 * ms, slowUpstream{delay: never}, 500 * ms, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, leave := context.WithCancel(t.Context())
				defer time.AfterFunc(tt.leaves, leave).Stop()
				start := time.Now()
				resp, err := sendWithin(tt.limit, new(http.Request).WithContext(ctx), tt.upstream)
				if took := time.Since(start); !errors.Is(err, tt.err) || took != tt.takes {
					t.Fatalf("got %v after %v, want %v after %v", err, took, tt.err, tt.takes)
				}
				if err != nil {
					return
				}
				defer resp.Body.Close()
				<-resp.Request.Context().Done()
				if took := time.Since(start); took != tt.leaves {
					t.Errorf("the body was cut after %v, and not when the client left", took)
				}
			})
		})
	}
}
