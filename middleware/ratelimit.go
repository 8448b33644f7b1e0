package middleware

import (
	"cmp"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/bucket"
)

// RateLimitOptions are the settings of [RateLimit].
type RateLimitOptions struct {
	// Rate is the requests a second for each key. It is required.
	Rate float64

	// Burst is how many may come at once after a lull. 0 means a second's worth.
	Burst int

	// Key names a request's bucket. If it is nil or returns "", that is the [ClientIP], or for
	// IPv6 its /64, since one client has all of that.
	Key func(*ramjet.Context) string

	// Store keeps the buckets; package redis has one that processes can share. If it is nil,
	// the 100,000 most recent are kept in memory.
	Store ratelimit.Store
}

// RateLimit refuses requests beyond a rate with 429 and a Retry-After.
func RateLimit(opts RateLimitOptions) ramjet.Middleware {
	require(bucket.ValidRate(opts.Rate), "RateLimitOptions.Rate", "is not a positive number")
	require(opts.Burst >= 0, "RateLimitOptions.Burst", "is negative")
	opts.Burst = cmp.Or(opts.Burst, bucket.DefaultBurst(opts.Rate))
	if opts.Store == nil {
		opts.Store = bucket.NewLocal()
	}
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		wait := opts.Store.Take(c.Context(), bucketOf(c, opts.Key), opts.Rate, opts.Burst)
		if wait <= 0 {
			return next(c)
		}
		c.SetHeader("Retry-After", strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10))
		return &ramjet.Error{Status: http.StatusTooManyRequests}
	})
}

func bucketOf(c *ramjet.Context, key func(*ramjet.Context) string) string {
	if key != nil {
		if name := key(c); name != "" {
			return "key " + name // so that no key can pass for an address
		}
	}
	client := ClientIP(c)
	if addr := parseIP(client); addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return client
}
