package app

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/gateway"
)

// gateways are reverse proxies in front of Config.Backend.
var gateways = map[string]func(Config) error{
	"ramjet-proxy": serveGateway,
	"reverseproxy": serveReverseProxy,
}

// serveGateway has the settings of "ramjet proxy" with no flags.
func serveGateway(cfg Config) error {
	g, err := gateway.New(gateway.Config{
		Upstreams: []*url.URL{{Scheme: "http", Host: cfg.Backend}},
		Timeout:   time.Minute, Logger: slog.Default(),
	})
	if err != nil {
		return err
	}
	defer g.Close()
	cfg.HTTP2 = true
	return listenAndServe(cfg, &ramjet.Server{
		Addr: cfg.Addr, Protocols: cfg.protocols(), Handler: g,
		ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	})
}

// serveReverseProxy is httputil.ReverseProxy at its best: it keeps its connections and
// its buffers, and has no time-outs to tend.
func serveReverseProxy(cfg Config) error {
	upstream := &url.URL{Scheme: "http", Host: cfg.Backend}
	return onNetHTTP(cfg, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.SetXForwarded()
		},
		Transport:  &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
		BufferPool: &bufferPool{sync.Pool{New: func() any { return new(buffer) }}},
	})
}

type (
	buffer     [32 << 10]byte
	bufferPool struct{ pool sync.Pool }
)

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*buffer)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }
