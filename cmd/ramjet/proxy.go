package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"slices"
	"time"

	promclient "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	goredis "github.com/redis/go-redis/v9/logging"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/internal/gateway"
	"github.com/ramjet/ramjet/prometheus"
	"github.com/ramjet/ramjet/redis"
)

var proxyCommand = command{
	name:     "proxy",
	operands: "UPSTREAM...",
	summary:  "pass requests on to other servers",
	details: `Passes each request to one of the UPSTREAMs, in turn, avoiding those that fail.
An UPSTREAM is a URL such as http://127.0.0.1:3000. Its scheme may also be https,
or h2c for HTTP/2 in cleartext. Bodies stream both ways, and WebSocket,
server-sent events and gRPC pass through.

SIGINT or SIGTERM lets open requests finish; a second signal stops at once.`,
	setup: func(flags *flag.FlagSet) func([]string) error {
		var p proxyFlags
		p.listen.declare(flags)
		flags.BoolVar(&p.cache, "cache", false, "cache responses, and make one call for identical requests")
		flags.IntVar(&p.retries, "retry", 0, "try a failed request up to `N` more times, where that is safe")
		flags.BoolVar(&p.breaker, "breaker", false, "stop sending to an upstream while most of its requests fail")
		flags.Float64Var(&p.rate, "rate", 0, "send the upstreams at most `R` requests a second in all")
		flags.StringVar(&p.redis, "redis", "", "share the cache and the rate limit through Redis at `URL`, such as redis://127.0.0.1:6379")
		flags.StringVar(&p.metrics, "metrics", "", "serve Prometheus metrics at /metrics on `HOST:PORT`")
		flags.DurationVar(&p.timeout, "timeout", time.Minute, "give 504 if an upstream is silent for `TIME` before its response; 0 is never")
		flags.BoolVar(&p.preserveHost, "preserve-host", false, "send the request's own Host, not the upstream's")
		return p.run
	},
}

type proxyFlags struct {
	listen                       listenFlags
	cache, breaker, preserveHost bool
	retries                      int
	rate                         float64
	redis, metrics               string
	timeout                      time.Duration
}

// maxRateWait is how long a request waits for the rate limit before it gets 429.
const maxRateWait = time.Second

func (p *proxyFlags) config(upstreams []string) (cfg gateway.Config, err error) {
	switch {
	case len(upstreams) == 0:
		return cfg, errors.New("proxy needs an upstream, such as http://127.0.0.1:3000")
	case p.retries < 0:
		return cfg, errors.New("--retry cannot be negative")
	case !(p.rate >= 0) || math.IsInf(p.rate, 0):
		return cfg, errors.New("--rate must be a positive number")
	case p.timeout < 0:
		return cfg, errors.New("--timeout cannot be negative")
	case p.redis != "" && !p.cache && p.rate == 0:
		return cfg, errors.New("--redis needs --cache or --rate")
	}
	cfg = gateway.Config{PreserveHost: p.preserveHost, Timeout: p.timeout, Logger: slog.Default()}
	for _, text := range upstreams {
		u, err := gateway.ParseUpstream(text)
		if err != nil {
			return cfg, err
		}
		cfg.Upstreams = append(cfg.Upstreams, u)
	}
	if p.cache {
		cfg.Cache = new(cache.Config)
	}
	if p.retries > 0 {
		cfg.Retry = &retry.Config{MaxRetries: p.retries, BaseDelay: 25 * time.Millisecond, MaxDelay: time.Second, MaxRetryAfter: 2 * time.Second}
	}
	if p.breaker {
		cfg.Breaker = &breaker.Config{Logger: cfg.Logger}
	}
	if p.rate > 0 {
		cfg.RateLimit = &ratelimit.Config{Rate: p.rate, MaxWait: maxRateWait}
	}
	return cfg, nil
}

// redisPrefix has a gateway share with those that have the same upstreams, and no others.
func redisPrefix(cfg *gateway.Config) string {
	var urls []string
	for _, u := range cfg.Upstreams {
		urls = append(urls, u.String())
	}
	slices.Sort(urls)
	sum := sha256.Sum256(fmt.Append(nil, urls, cfg.PreserveHost))
	return fmt.Sprintf("ramjet:%x:", sum[:8])
}

func (p *proxyFlags) run(upstreams []string) error {
	cfg, err := p.config(upstreams)
	if err != nil {
		return usageError(err.Error())
	}
	if p.redis != "" {
		goredis.Disable() // package redis says once what go-redis would for each connection
		backend, err := redis.Open(p.redis, &redis.Options{Prefix: redisPrefix(&cfg)})
		if err != nil {
			return usageError("--" + err.Error())
		}
		defer backend.Close()
		if cfg.Cache != nil {
			cfg.Cache.Store = backend.Cache()
		}
		if cfg.RateLimit != nil {
			cfg.RateLimit.Store = backend.Limiter("gateway")
		}
	}
	if p.metrics != "" {
		registry := promclient.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		cfg.NewClient = func(name string, cfg client.Config) (*client.Client, error) {
			return prometheus.NewClient(registry, name, cfg)
		}
		ln, err := listen("--metrics", p.metrics)
		if err != nil {
			return err
		}
		router := ramjet.NewRouter()
		router.GET("/metrics", ramjet.Wrap(promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))
		srv := &ramjet.Server{Handler: router, IdleTimeout: idleTimeout}
		defer srv.Close()
		go func() {
			if err := srv.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
				slog.Error("the metrics are no longer served", "error", err)
			}
		}()
		p.listen.alsoAnnounce = fmt.Sprintf("Metrics at %smetrics\n", baseURL(ln.Addr().(*net.TCPAddr), false))
	}
	g, err := gateway.New(cfg)
	if err != nil {
		return err
	}
	defer g.Close()
	what := "a gateway to 1 upstream"
	if len(upstreams) > 1 {
		what = fmt.Sprintf("a gateway to %d upstreams", len(upstreams))
	}
	return p.listen.serve(what, g)
}
