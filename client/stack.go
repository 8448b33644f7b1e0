package client

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/internal/layer"
)

// A stack is the RoundTrippers that a request passes through. Layers that are off are nil.
type stack struct {
	top       http.RoundTripper
	shortcut  layer.Shortcut // the cache's, if it has one
	cache     *cache.Transport
	coalesce  *coalesce.Transport
	retry     *retry.Transport
	breaker   *breaker.Transport
	rateLimit *ratelimit.Transport
}

func (c *Client) buildStack() (err error) {
	cfg, s := &c.cfg, &c.stack
	if s.top = cfg.Transport; s.top == nil {
		s.top = builtIn{c}
	}
	if len(cfg.Middleware) > 0 {
		s.top = sentNoter{s.top}
	}
	if cfg.Logger != nil {
		s.top = logged{s.top, cfg.Logger}
	}
	for i, wrap := range slices.Backward(cfg.Middleware) {
		if s.top = wrap(s.top); s.top == nil {
			return fmt.Errorf("client: Config.Middleware[%d] returned nil", i)
		}
	}
	if len(cfg.Middleware) > 0 {
		s.top = sentWatcher{s.top}
	}
	c.layered = cfg.Transport != nil || len(cfg.Middleware) > 0
	if cfg.RateLimit != nil {
		own := *cfg.RateLimit
		own.Logger = cmp.Or(own.Logger, cfg.Logger)
		s.rateLimit, err = addLayer(c, ratelimit.New, own)
	}
	if cfg.Breaker != nil && err == nil {
		own := *cfg.Breaker
		own.Logger = cmp.Or(own.Logger, cfg.Logger)
		s.breaker, err = addLayer(c, breaker.New, own)
	}
	if cfg.Retry != nil && err == nil {
		own := *cfg.Retry
		own.Logger = cmp.Or(own.Logger, cfg.Logger)
		s.retry, err = addLayer(c, retry.New, own)
	}
	if cfg.Coalesce != nil && err == nil {
		own := *cfg.Coalesce
		own.Logger = cmp.Or(own.Logger, cfg.Logger)
		s.coalesce, err = addLayer(c, coalesce.New, own)
	}
	if cfg.Cache != nil && err == nil {
		own := *cfg.Cache
		own.Logger = cmp.Or(own.Logger, cfg.Logger)
		s.cache, err = addLayer(c, cache.New, own)
	}
	return err
}

func addLayer[T http.RoundTripper, C any](c *Client, create func(http.RoundTripper, C) (T, error), cfg C) (T, error) {
	t, err := create(layer.Next{Transport: c.stack.top, Life: c.transport.Life(), Go: c.transport.Go, Shortcut: &c.stack.shortcut}, cfg)
	if err != nil {
		return t, fmt.Errorf("client: %w", err)
	}
	c.stack.top, c.layered = t, true
	return t, nil
}

// Stats are the counts of a client's layers. Those of a layer that is off are zero.
type Stats struct {
	Cache     cache.Stats
	Coalesce  coalesce.Stats
	Retry     retry.Stats
	Breaker   breaker.Stats
	RateLimit ratelimit.Stats
}

// Stats returns the current counts.
func (c *Client) Stats() (stats Stats) {
	s := &c.stack
	if s.cache != nil {
		stats.Cache = s.cache.Stats()
	}
	if s.coalesce != nil {
		stats.Coalesce = s.coalesce.Stats()
	}
	if s.retry != nil {
		stats.Retry = s.retry.Stats()
	}
	if s.breaker != nil {
		stats.Breaker = s.breaker.Stats()
	}
	if s.rateLimit != nil {
		stats.RateLimit = s.rateLimit.Stats()
	}
	return stats
}
