package prometheus

import (
	"maps"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet/client"
)

// A figure is a series that is read from a client's Stats at each scrape.
type figure struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*client.Stats) float64
}

// layerFigures returns the series of the layers that cfg has on.
func layerFigures(cfg *client.Config, labels prometheus.Labels) (figures []figure) {
	type stats = *client.Stats
	add := func(name, result, help string, value func(stats) float64) {
		labels, kind := maps.Clone(labels), prometheus.GaugeValue
		if result != "" {
			labels["result"] = result
		}
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		figures = append(figures, figure{prometheus.NewDesc("ramjet_client_"+name, help, nil, labels), kind, value})
	}
	if cfg.Cache != nil {
		const name, help = "cache_requests_total", "GETs and HEADs, by how the cache dealt with them."
		add(name, "hit", help, func(s stats) float64 { return float64(s.Cache.Hits) })
		add(name, "stale", help, func(s stats) float64 { return float64(s.Cache.Stale) })
		add(name, "revalidated", help, func(s stats) float64 { return float64(s.Cache.Revalidated) })
		add(name, "miss", help, func(s stats) float64 { return float64(s.Cache.Misses) })
		add(name, "bypass", help, func(s stats) float64 { return float64(s.Cache.Bypassed) })
		add("cache_stored_total", "", "Responses given to the cache's store.", func(s stats) float64 { return float64(s.Cache.Stored) })
	}
	if cfg.Coalesce != nil {
		add("coalesce_calls_total", "", "Calls that other requests could join.", func(s stats) float64 { return float64(s.Coalesce.Calls) })
		add("coalesce_shared_total", "", "Requests answered by another's call.", func(s stats) float64 { return float64(s.Coalesce.Shared) })
	}
	if cfg.Retry != nil {
		add("retries_total", "", "Attempts made after a failure.", func(s stats) float64 { return float64(s.Retry.Retries) })
		add("hedges_total", "", "Attempts made beside a slow one.", func(s stats) float64 { return float64(s.Retry.Hedges) })
		add("retry_budget_denied_total", "", "Retries and hedges that the budget had no room for.", func(s stats) float64 { return float64(s.Retry.Denied) })
		add("retry_budget", "", "The fewest retries that any origin can now afford.", func(s stats) float64 { return s.Retry.Budget })
	}
	if cfg.Breaker != nil {
		add("breaker_opened_total", "", "Times that a circuit has opened.", func(s stats) float64 { return float64(s.Breaker.Opened) })
		add("breaker_rejected_total", "", "Requests refused by an open circuit.", func(s stats) float64 { return float64(s.Breaker.Rejected) })
		add("breaker_open", "", "Circuits that are open or probing.", func(s stats) float64 { return float64(s.Breaker.Open) })
	}
	if cfg.RateLimit != nil {
		add("ratelimit_delayed_total", "", "Requests that have had to wait.", func(s stats) float64 { return float64(s.RateLimit.Delayed) })
		add("ratelimit_rejected_total", "", "Requests refused by the rate limit.", func(s stats) float64 { return float64(s.RateLimit.Rejected) })
		add("ratelimit_waiting", "", "Requests that are waiting for the rate limit.", func(s stats) float64 { return float64(s.RateLimit.Waiting) })
	}
	return figures
}
