// Package ratelimit keeps requests within a rate, by token buckets.
//
// A request that finds its bucket empty waits its turn. If that would take longer than
// its context or the configuration allows, it is refused at once with [ErrLimited].
package ratelimit

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/bucket"
	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/table"
)

// ErrLimited is the cause of a request's failure when it cannot wait for its turn.
var ErrLimited = errors.New("over the rate limit")

// Config is the layer's settings. Its zero value allows 100 requests a second in all.
type Config struct {
	// Rate is the requests a second for each key. 0 means 100.
	Rate float64

	// Burst is how many may go at once after a lull. 0 means a second's worth.
	Burst int

	// Key names a request's bucket, as [ByHost] and [ByRoute] do. If it is nil, all
	// requests share one.
	Key func(*http.Request) string

	// MaxWait is the longest that a request waits. 0 means a minute. If it is
	// negative, none waits.
	MaxWait time.Duration

	// Store keeps the buckets. If it is nil they are the Transport's own.
	Store Store

	// Logger, if not nil, gets a debug record for each request that waits or is refused.
	Logger *slog.Logger
}

// A Store keeps token buckets. Package redis has one that processes can share.
type Store interface {
	// Take takes a token from the named bucket and returns 0, or takes none and returns
	// how long it will be until there is one. A bucket starts full, holds burst tokens
	// and gains rate a second. Take must be safe for concurrent use.
	Take(ctx context.Context, key string, rate float64, burst int) time.Duration
}

// ByHost gives each origin a bucket.
func ByHost(req *http.Request) string { return layer.Origin(req.URL) }

// ByRoute gives each method and path of each origin a bucket.
func ByRoute(req *http.Request) string {
	return layer.Method(req) + " " + layer.Origin(req.URL) + cmp.Or(req.URL.Path, "/")
}

// Stats are a Transport's counts.
type Stats struct {
	Delayed  uint64 // requests that have had to wait
	Rejected uint64 // requests refused with ErrLimited
	Waiting  int    // requests that are waiting now
}

// A Transport is an [http.RoundTripper] that limits the rate of requests. It is safe
// for concurrent use. Its refusals are of type *client.Error.
type Transport struct {
	cfg    Config
	next   layer.Next
	queues *table.Table[queue]

	delayed, rejected atomic.Uint64
	waiting           atomic.Int64
}

// A queue is the requests that wait for one bucket. Only the first asks for a token,
// so one that gives up has reserved nothing that others would have to wait out.
type queue struct {
	length atomic.Int64
	first  chan struct{}             // full while somebody is first
	due    atomic.Pointer[time.Time] // when the first expects its token
}

// New returns a Transport around next, or around [http.DefaultTransport] if that is
// nil. An error names the field of cfg that is wrong.
func New(next http.RoundTripper, cfg Config) (*Transport, error) {
	if cfg.Rate = cmp.Or(cfg.Rate, 100); !bucket.ValidRate(cfg.Rate) {
		return nil, errors.New("ratelimit: Config.Rate is not a positive number")
	}
	if cfg.Burst < 0 {
		return nil, errors.New("ratelimit: Config.Burst is negative")
	}
	cfg.Burst, cfg.MaxWait = cmp.Or(cfg.Burst, bucket.DefaultBurst(cfg.Rate)), cmp.Or(cfg.MaxWait, time.Minute)
	if cfg.Store == nil {
		cfg.Store = bucket.NewLocal()
	}
	return &Transport{
		cfg: cfg, next: layer.NewNext(next),
		queues: table.New(layer.MaxOrigins, func(string) *queue { return &queue{first: make(chan struct{}, 1)} }),
	}, nil
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		return nil, layer.Refuse(req, layer.PhaseRequest, layer.ErrNoURL)
	}
	var key string
	if t.cfg.Key != nil {
		key = t.cfg.Key(req)
	}
	if err := t.admit(req, key); err != nil {
		if errors.Is(err, ErrLimited) {
			t.rejected.Add(1)
		}
		if layer.Debugging(req.Context(), t.cfg.Logger) {
			layer.Debug(t.cfg.Logger, req, "ratelimit: not sent", slog.Any("cause", err))
		}
		return nil, layer.Refuse(req, layer.PhaseRateLimit, err)
	}
	return t.next.RoundTrip(req)
}

func (t *Transport) admit(req *http.Request, key string) error {
	ctx := req.Context()
	if err := layer.Interruption(ctx); err != nil {
		return err
	}
	var wait time.Duration // until the next token
	if t.waiting.Load() == 0 || t.queues.Get(key).length.Load() == 0 {
		if wait = t.cfg.Store.Take(ctx, key, t.cfg.Rate, t.cfg.Burst); wait <= 0 {
			return nil
		}
	} else if due := t.queues.Get(key).due.Load(); due != nil {
		wait = max(time.Until(*due), 0)
	}
	if t.cfg.MaxWait < 0 {
		return ErrLimited
	}
	q := t.queues.Get(key)
	ahead := q.length.Add(1) - 1
	defer q.length.Add(-1)
	wait += bucket.TimeFor(float64(ahead), t.cfg.Rate)
	if wait > t.cfg.MaxWait || !layer.HasTime(ctx, wait) {
		return ErrLimited
	}
	if layer.Debugging(ctx, t.cfg.Logger) {
		layer.Debug(t.cfg.Logger, req, "ratelimit: waiting", slog.Duration("wait", wait))
	}
	t.delayed.Add(1)
	t.waiting.Add(1)
	defer t.waiting.Add(-1)
	return t.await(ctx, key, q)
}

func (t *Transport) await(ctx context.Context, key string, q *queue) error {
	start := time.Now()
	patience := time.NewTimer(t.cfg.MaxWait)
	defer patience.Stop()
	select {
	case q.first <- struct{}{}:
		defer func() { <-q.first }()
	case <-patience.C:
		return ErrLimited
	case <-ctx.Done():
		return layer.Interruption(ctx)
	}
	for {
		// When the client closes, each in the queue comes first in turn.
		if err := cmp.Or(context.Cause(t.next.Life), layer.Interruption(ctx)); err != nil {
			return err
		}
		wait := t.cfg.Store.Take(ctx, key, t.cfg.Rate, t.cfg.Burst)
		if wait <= 0 {
			return nil
		}
		if wait > t.cfg.MaxWait-time.Since(start) || !layer.HasTime(ctx, wait) {
			return ErrLimited
		}
		q.due.Store(new(time.Now().Add(wait)))
		if err := t.next.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// CloseIdleConnections passes the call on to the wrapped RoundTripper.
func (t *Transport) CloseIdleConnections() { t.next.CloseIdleConnections() }

// Stats returns the current counts.
func (t *Transport) Stats() Stats {
	return Stats{Delayed: t.delayed.Load(), Rejected: t.rejected.Load(), Waiting: int(t.waiting.Load())}
}
