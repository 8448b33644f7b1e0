package redis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/internal/bucket"
)

// Limiter returns a store of token buckets. Limiters share buckets if they have the same
// name, and should then have the same rate and burst.
func (b *Backend) Limiter(name string) ratelimit.Store { return namedLimiter{b.limiter, name} }

type limiterStore struct {
	link
	local *bucket.Local
}

func newLimiterStore(b *Backend) *limiterStore {
	return &limiterStore{link{Backend: b, use: "limiter", fallback: "rate limits are kept locally"}, bucket.NewLocal()}
}

// take keeps a bucket as its tokens and the time of that count, on the server's clock so
// that those of the processes do not matter. A bucket that would be full has expired, and
// one that cannot be read is taken for full. It returns the microseconds to wait.
var take = redis.NewScript(`
local rate, burst = tonumber(ARGV[1]), tonumber(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]
local tokens = burst
local state = redis.pcall('GET', KEYS[1])
if type(state) == 'string' then
	local had, at = string.match(state, '^1 (%d+%.%d+) (%d+)$')
	if had then
		tokens = math.min(burst, had + math.max(now - at, 0) * rate / 1e6)
	end
end
if tokens < 1 then
	return math.ceil(math.min((1 - tokens) / rate * 1e6, 3e13))
end
tokens = tokens - 1
local life = math.ceil(math.min((burst - tokens) / rate * 1e3, 3e10))
redis.call('SET', KEYS[1], string.format('1 %.9f %.0f', tokens, now), 'PX', string.format('%.0f', life + 1))
return 0
`)

type namedLimiter struct {
	*limiterStore
	name string
}

func (l namedLimiter) Take(ctx context.Context, key string, rate float64, burst int) time.Duration {
	key = l.key("limit:"+l.name, key)
	var micros int64
	if l.do(ctx, func(ctx context.Context) (err error) {
		micros, err = take.Run(ctx, l.client, []string{key}, rate, burst).Int64()
		return err
	}) {
		return time.Duration(micros) * time.Microsecond
	}
	return l.local.Take(ctx, key, rate, burst)
}
