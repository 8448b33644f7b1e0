package retry

import (
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/layer"
)

// DefaultPolicy accepts the statuses 429, 502, 503 and 504, and any error but those
// that would only recur: a malformed request, a bad certificate, an unknown host, and
// the refusal of a breaker or rate limit.
func DefaultPolicy(req *http.Request, resp *http.Response, err error) bool {
	if err == nil {
		return resp.StatusCode == http.StatusTooManyRequests || layer.IsUnavailable(resp.StatusCode)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	return !layer.IsLocal(layer.Describe(req, err)) || errors.Is(err, errAttemptTimeout)
}

// backOff returns the wait after a number of attempts, given the wait before.
func (cfg *Config) backOff(attempts int, last time.Duration) time.Duration {
	if cfg.Jitter == DecorrelatedJitter {
		ceiling := cfg.MaxDelay
		if last = max(last, cfg.BaseDelay); last < ceiling/3 {
			ceiling = 3 * last
		}
		return cfg.BaseDelay + rand.N(ceiling-cfg.BaseDelay+1)
	}
	ceiling := cfg.MaxDelay
	if doublings := attempts - 1; cfg.BaseDelay <= ceiling>>doublings {
		ceiling = cfg.BaseDelay << doublings
	}
	return rand.N(ceiling)
}

// retryAfter returns the wait that a response asks for (RFC 9110, 10.2.3). It is not
// positive if there is none, or it is malformed or past.
func retryAfter(h http.Header, now time.Time) time.Duration {
	value := h.Get("Retry-After")
	if wait, ok := cachecontrol.Seconds(value); ok {
		return wait
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's own clock is the one that it meant, if it is far from ours.
	if date, err := http.ParseTime(h.Get("Date")); err == nil && now.Sub(date).Abs() > 2*time.Second {
		now = date
	}
	return at.Sub(now)
}
