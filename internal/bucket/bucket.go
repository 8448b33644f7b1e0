// Package bucket keeps the token buckets of one process.
package bucket

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ramjet/ramjet/internal/table"
)

// maxBuckets bounds a Local. A bucket that is forgotten comes back full.
const maxBuckets = 100_000

// A Local is a ratelimit.Store in memory.
type Local struct{ buckets *table.Table[bucket] }

type bucket struct {
	mu      sync.Mutex // a limiter miscounts if it is given times out of order
	limiter *rate.Limiter
}

// NewLocal returns a Local whose buckets are all full.
func NewLocal() *Local {
	return &Local{table.New(maxBuckets, func(string) *bucket { return new(bucket) })}
}

// Take implements ratelimit.Store.
func (l *Local) Take(_ context.Context, key string, perSecond float64, burst int) time.Duration {
	b := l.buckets.Get(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	switch {
	case b.limiter == nil:
		b.limiter = rate.NewLimiter(rate.Limit(perSecond), burst)
	case b.limiter.Limit() != rate.Limit(perSecond) || b.limiter.Burst() != burst:
		b.limiter.SetLimitAt(now, rate.Limit(perSecond))
		b.limiter.SetBurstAt(now, burst)
	}
	if b.limiter.AllowN(now, 1) {
		return 0
	}
	return max(TimeFor(1-b.limiter.TokensAt(now), perSecond), 1)
}

// TimeFor returns how long a bucket takes to gain tokens, up to a year.
func TimeFor(tokens, perSecond float64) time.Duration {
	const year = 365 * 24 * time.Hour
	return time.Duration(math.Ceil(min(tokens/perSecond*float64(time.Second), float64(year))))
}

// DefaultBurst is a second's worth of tokens.
func DefaultBurst(perSecond float64) int { return int(min(math.Ceil(perSecond), math.MaxInt32)) }

// ValidRate reports whether a bucket can be filled at that rate.
func ValidRate(perSecond float64) bool { return perSecond > 0 && !math.IsInf(perSecond, 0) }
