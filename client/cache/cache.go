// Package cache is an HTTP cache for clients, to RFC 9111, with the
// stale-while-revalidate and stale-if-error of RFC 5861.
//
// It is a shared cache unless told otherwise. Either way, a response to a request with
// credentials goes only to requests with the same ones, unless its origin has marked it
// public or given it an s-maxage. Every response gets a Cache-Status (RFC 9211).
//
// The cache cannot tell requests apart by what a RoundTripper beneath it adds to them.
// If that is credentials, a shared cache stores only what is marked as above; if it is
// a field that the response varies by, nothing. A private cache takes it that every
// request gets the same.
package cache

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/layer"
)

// Config is the layer's settings. Its zero value is a good default.
type Config struct {
	// Store keeps the responses. If it is nil, it is [NewMemory] of 64 MiB.
	Store Store

	// MaxEntryBytes bounds a body that is stored. A larger one passes through. 0 means
	// 10 MiB.
	MaxEntryBytes int64

	// Private makes this the cache of a single user. It then stores responses that are
	// marked private, and ignores s-maxage.
	Private bool

	// TTL, if not 0, is how long a response stays fresh when its origin has not said.
	TTL time.Duration

	// CredentialHeaders names headers that tell who is asking, beside those whose names
	// end in Authorization, Cookie, Cookie2, Token, API-Key, APIKey or Secret.
	CredentialHeaders []string

	// Key, if not nil, stands in for a request's URL and Host. Credentials and Vary
	// still tell requests apart. It is also given the GETs that a change makes stale.
	Key func(*http.Request) string

	// Condition, if not nil, can keep a response from being stored by returning false.
	// It must not read resp.Body.
	Condition func(req *http.Request, resp *http.Response) bool

	// Logger, if not nil, gets a debug record for each request.
	Logger *slog.Logger
}

// Stats are a Transport's counts since it was made. Each GET and HEAD is in one of the
// first five.
type Stats struct {
	Hits        uint64 // answered with a fresh response
	Stale       uint64 // answered with a stale one
	Revalidated uint64 // answered with a stored one that the origin has confirmed
	Misses      uint64
	Bypassed    uint64
	Stored      uint64 // responses given to the store
}

// A Transport is an [http.RoundTripper] that caches. It is safe for concurrent use.
type Transport struct {
	cfg      Config
	next     layer.Next
	versions layer.Versions

	// An order is held to count a change, and shared while storing. So a response from
	// before a change is either refused, or stored in time for the change to delete it.
	orders [256]sync.RWMutex

	recording atomic.Int64 // bytes held of bodies that are still arriving

	mu         sync.Mutex
	refreshing map[string]bool // keys that are being revalidated in the background

	hits, stale, revalidated, misses, bypassed, stored atomic.Uint64
}

const defaultMaxBytes = 64 << 20

// New returns a Transport around next, or around [http.DefaultTransport] if that is
// nil. An error names the field of cfg that is wrong.
func New(next http.RoundTripper, cfg Config) (*Transport, error) {
	if err := cmp.Or(
		layer.NoneNegative("cache", map[string]int64{"MaxEntryBytes": cfg.MaxEntryBytes, "TTL": int64(cfg.TTL)}),
		layer.CheckNames("cache", "CredentialHeaders", cfg.CredentialHeaders),
	); err != nil {
		return nil, err
	}
	cfg.MaxEntryBytes = min(cmp.Or(cfg.MaxEntryBytes, 10<<20), maxBody)
	cfg.CredentialHeaders = slices.Clone(cfg.CredentialHeaders)
	if cfg.Store == nil {
		cfg.Store = NewMemory(defaultMaxBytes)
	}
	t := &Transport{cfg: cfg, next: layer.NewNext(next), refreshing: map[string]bool{}}
	if _, inMemory := cfg.Store.(memory); inMemory && cfg.Key == nil && t.next.Shortcut != nil {
		*t.next.Shortcut = t.shortcut
	}
	return t, nil
}

// An override is what a context asks of the cache.
type override struct {
	bypass bool
	ttl    time.Duration
}

type overrideKey struct{}

func overrideOf(ctx context.Context) override {
	o, _ := ctx.Value(overrideKey{}).(override)
	return o
}

// WithBypass returns a context whose requests neither read nor fill the cache. Unsafe
// ones still invalidate it.
func WithBypass(ctx context.Context) context.Context {
	return context.WithValue(ctx, overrideKey{}, override{bypass: true})
}

// WithTTL returns a context whose requests take a stored response for fresh until ttl
// after it arrived, whatever lifetime its origin gave it. Other requests are not
// affected. no-store, no-cache and private still hold.
func WithTTL(ctx context.Context, ttl time.Duration) context.Context {
	o := overrideOf(ctx)
	o.ttl = cmp.Or(ttl, -1)
	return context.WithValue(ctx, overrideKey{}, o)
}

// RoundTrip implements [http.RoundTripper]. A response is stored once its body has
// been read to the end.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		return nil, layer.Refuse(req, layer.PhaseRequest, layer.ErrNoURL)
	}
	if method := layer.Method(req); method != http.MethodGet && method != http.MethodHead {
		return t.passChange(req)
	}
	if err := layer.Interruption(req.Context()); err != nil {
		return nil, layer.Refuse(req, layer.PhaseWait, err)
	}
	q := query{Transport: t, req: req, header: layer.Canonical(req.Header), override: overrideOf(req.Context())}
	if q.cc = cachecontrol.Parse(q.header["Cache-Control"]); q.header["Cache-Control"] == nil {
		q.cc.Given = cachecontrol.Parse(q.header["Pragma"]).Given & cachecontrol.NoCache
	}
	if q.bypass || q.cc.Has(cachecontrol.NoStore) || layer.HasBody(req) ||
		q.header["Upgrade"] != nil || q.header["If-Match"] != nil || q.header["If-Unmodified-Since"] != nil {
		if !q.bypass && q.cc.Has(cachecontrol.OnlyIfCached) && !layer.HasBody(req) {
			return q.refuse(time.Now()), nil
		}
		t.bypassed.Add(1)
		resp, err := t.next.RoundTrip(req)
		return t.label(req, resp, "ramjet; fwd=bypass"), err
	}
	q.key, q.user = t.key(req), layer.Credentials(req, t.cfg.CredentialHeaders)
	return q.answer()
}

// passChange forwards a request of another method, and forgets what it makes stale.
func (t *Transport) passChange(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err == nil || layer.Describe(req, err).Sent {
		for changed := range layer.Changed(req, resp) {
			t.invalidate(context.WithoutCancel(req.Context()), t.key(changed))
		}
	}
	return t.label(req, resp, "ramjet; fwd=method"), err
}

func (t *Transport) key(req *http.Request) string {
	if t.cfg.Key != nil {
		return t.scoped("key " + t.cfg.Key(req))
	}
	return t.scoped(layer.Resource(req))
}

func (t *Transport) scoped(key string) string {
	if t.cfg.Private {
		return "private " + key // in case a shared cache uses the same store
	}
	return key
}

// label adds this cache's member to the Cache-Status of resp, which may be nil.
func (t *Transport) label(req *http.Request, resp *http.Response, status string) *http.Response {
	if resp != nil {
		resp.Header["Cache-Status"] = append(resp.Header["Cache-Status"], status)
		if layer.Debugging(req.Context(), t.cfg.Logger) {
			layer.Debug(t.cfg.Logger, req, "cache: answered", slog.String("cache_status", status))
		}
	}
	return resp
}

// CloseIdleConnections passes the call on to the wrapped RoundTripper.
func (t *Transport) CloseIdleConnections() { t.next.CloseIdleConnections() }

// Stats returns the current counts.
func (t *Transport) Stats() Stats {
	return Stats{
		Hits: t.hits.Load(), Stale: t.stale.Load(), Revalidated: t.revalidated.Load(),
		Misses: t.misses.Load(), Bypassed: t.bypassed.Load(), Stored: t.stored.Load(),
	}
}
