// Package redis lets many processes share a cache and rate limits, through Redis or Valkey.
//
// An outage fails no request. While the server cannot be reached the cache is bypassed
// and each process keeps to the limits by itself. Both are logged. Invalidations are
// remembered, up to 100,000 of them, and made when the server is back.
package redis

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Options are a Backend's settings. nil and the zero value are good defaults.
type Options struct {
	// Prefix begins every key. Processes share what is under one prefix. Empty means
	// "ramjet:".
	Prefix string

	// Timeout bounds each command. 0 means 500 ms.
	Timeout time.Duration

	// Logger hears of outages and damaged entries. nil means slog's default.
	Logger *slog.Logger
}

// A Backend is a Redis server, as a place for caches and limiters to keep their state.
// It is safe for concurrent use.
type Backend struct {
	client redis.UniversalClient
	owned  bool
	opts   Options

	cache   *cacheStore
	limiter *limiterStore
}

// Open returns a Backend for a URL such as redis://user:password@host:6379/0, or one
// with the scheme rediss or unix. It connects when it is first used.
func Open(rawURL string, opts *Options) (*Backend, error) {
	parsed, err := redis.ParseURL(rawURL)
	if _, malformed := errors.AsType[*url.Error](err); malformed || err != nil && strings.Contains(rawURL, "@") {
		return nil, errors.New("redis: the URL is malformed") // that error might show the password
	} else if err != nil {
		return nil, err
	}
	// A request is waiting, and has a fallback that is better than a second try.
	parsed.ContextTimeoutEnabled, parsed.MaxRetries, parsed.DialerRetries = true, cmp.Or(parsed.MaxRetries, -1), 1
	client := redis.NewClient(parsed)
	b, err := New(client, opts)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	b.owned = true
	return b, nil
}

// New returns a Backend on a client of the program's own, which may be that of a
// cluster. Options.Timeout needs the client's ContextTimeoutEnabled.
func New(client redis.UniversalClient, opts *Options) (*Backend, error) {
	b := &Backend{client: client}
	if opts != nil {
		b.opts = *opts
	}
	switch {
	case client == nil:
		return nil, errors.New("redis: nil client")
	case b.opts.Timeout < 0:
		return nil, errors.New("redis: Options.Timeout is negative")
	}
	b.opts.Prefix, b.opts.Timeout = cmp.Or(b.opts.Prefix, "ramjet:"), cmp.Or(b.opts.Timeout, 500*time.Millisecond)
	b.opts.Logger = cmp.Or(b.opts.Logger, slog.Default())
	b.cache, b.limiter = newCacheStore(b), newLimiterStore(b)
	return b, nil
}

// Close makes a last try at the invalidations that an outage has held up, and closes
// the connections if Open made them.
func (b *Backend) Close() error {
	b.cache.close()
	if !b.owned {
		return nil
	}
	return b.client.Close()
}

// key hides name, which may hold a secret, and bounds its length.
func (b *Backend) key(kind, name string) string {
	sum := sha256.Sum256([]byte(name))
	return b.opts.Prefix + kind + ":" + hex.EncodeToString(sum[:])
}

// pause is how long a server that has failed is left alone.
const pause = time.Second

// A link runs commands for one use of the server, and stops while they fail.
type link struct {
	*Backend
	use      string
	fallback string                    // what happens meanwhile
	retryAt  atomic.Pointer[time.Time] // nil while all is well
}

// do reports whether command has run and succeeded. It does not end with its caller,
// whose impatience is no fault of the server's.
func (l *link) do(ctx context.Context, command func(context.Context) error) bool {
	down := l.retryAt.Load()
	if down != nil && (time.Until(*down) > 0 || !l.retryAt.CompareAndSwap(down, new(time.Now().Add(l.opts.Timeout+pause)))) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.opts.Timeout)
	defer cancel()
	err := command(ctx)
	switch {
	case err != nil:
		if l.retryAt.Swap(new(time.Now().Add(pause))) == nil {
			l.opts.Logger.WarnContext(ctx, "redis: the server has failed, so "+l.fallback, "use", l.use, "error", err)
		}
	case down != nil:
		l.retryAt.Store(nil)
		l.opts.Logger.InfoContext(ctx, "redis: the server is back", "use", l.use)
	}
	return err == nil
}
