// Package gateway is the reverse proxy behind "ramjet proxy": a handler that sends each
// request on through Ramjet's client.
//
// A request passes the cache, coalescing and retries as one for a single origin. Each
// attempt is then given an upstream, and passes that upstream's breaker and the rate limit.
package gateway

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
)

// Config is a gateway's settings. A layer that is nil is off.
type Config struct {
	Upstreams    []*url.URL // from ParseUpstream
	PreserveHost bool

	// Timeout bounds an upstream's silence before its response's head. 0 is no bound.
	Timeout time.Duration

	Cache     *cache.Config // brings coalescing with it
	Retry     *retry.Config
	Breaker   *breaker.Config
	RateLimit *ratelimit.Config

	Logger *slog.Logger

	// NewClient makes the two clients that have layers, named "gateway" and "upstream".
	// nil means client.New.
	NewClient func(name string, cfg client.Config) (*client.Client, error)
}

// A Gateway is an http.Handler.
type Gateway struct {
	cfg     Config
	front   *client.Client
	clients []*client.Client
}

// New returns a gateway, which must be closed.
func New(cfg Config) (*Gateway, error) {
	if cfg.NewClient == nil {
		cfg.NewClient = func(_ string, cfg client.Config) (*client.Client, error) { return client.New(cfg) }
	}
	g := &Gateway{cfg: cfg}
	var errs []error
	keep := func(c *client.Client, err error) *client.Client {
		if errs = append(errs, err); err == nil {
			g.clients = append(g.clients, c)
		}
		return c
	}
	wire := client.Config{
		DisableCompression: true, ConnectTimeout: connectTimeout, MaxIdleConnsPerHost: maxIdleConns,
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		HTTP2: &http.HTTP2Config{SendPingTimeout: 6 * time.Minute}, // gRPC servers allow one in 5
	}
	protocols := byProtocol{usual: keep(client.New(wire))}
	wire.Protocols = new(http.Protocols)
	wire.Protocols.SetUnencryptedHTTP2(true)
	protocols.h2c = keep(client.New(wire))
	protocols.timeout = cfg.Timeout
	back := keep(cfg.NewClient("upstream", client.Config{Transport: protocols, Breaker: cfg.Breaker, RateLimit: cfg.RateLimit}))

	front := client.Config{Transport: newBalancer(&g.cfg, back), Cache: cfg.Cache, Retry: cfg.Retry}
	if cfg.Cache != nil {
		front.Coalesce = new(coalesce.Config)
	}
	g.front = keep(cfg.NewClient("gateway", front))
	if err := errors.Join(errs...); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

const (
	// anyUpstream is the host of a URL that has yet to be given an upstream.
	anyUpstream = "upstreams"

	connectTimeout = 5 * time.Second
	maxIdleConns   = 1024
)

// Close ends the connections to the upstreams.
func (g *Gateway) Close() {
	for _, c := range g.clients {
		_ = c.Close() // it cannot fail
	}
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out, refusal := g.outgoing(w, r)
	if refusal != 0 {
		http.Error(w, http.StatusText(refusal), refusal)
		return
	}
	resp, err := g.front.RoundTrip(out)
	if err != nil {
		g.fail(w, r, err)
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusSwitchingProtocols {
		g.tunnel(w, out, resp)
	} else {
		g.relay(w, r, resp)
	}
}
