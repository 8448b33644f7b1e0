package client_test

import (
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	lt "github.com/ramjet/ramjet/internal/layertest"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestDebugLogHasNoSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log servertest.Log
		quoting := lt.Fail(&url.Error{Op: "Get", URL: lt.URL, Err: lt.ErrReset})
		c := stackOf(t, client.Config{
			Logger:    slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
			Transport: lt.Script(lt.Status(503, "Set-Cookie", "id=secret", "Location", lt.URL, "Retry-After", "1"), quoting),
			Retry:     &retry.Config{}, Breaker: &breaker.Config{MinRequests: 2}, RateLimit: &ratelimit.Config{Rate: 0.5},
		})
		header := http.Header{"Cookie": {"secret"}, "x-api-key": {"secret"}, "X-Unheard-Of": {"secret"}, "Accept": {"text/plain"}}
		_, err := c.Do(t.Context(), &client.Request{URL: lt.URL, Header: header})
		lt.WantError(t, err, breaker.ErrOpen, 3, true)
		for _, want := range []string{
			"client: attempt", "url=" + lt.SafeURL, "status=503", "request.Accept=text/plain", "request.Authorization=[redacted]",
			"response.Retry-After=1", "retry: trying again", "ratelimit: waiting", `WARN msg="breaker: the circuit is open"`,
		} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %s:\n%s", want, &log)
			}
		}
		if strings.Contains(log.String(), "secret") {
			t.Errorf("the log has a secret:\n%s", &log)
		}
	})
}
