package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/coalesce"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/client/retry"
	"github.com/ramjet/ramjet/internal/h2"
	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/transport"
)

// Config is a client's settings. Its zero value is a good default.
type Config struct {
	// TLSConfig is copied. Sessions are resumed unless it disables tickets, and its
	// NextProtos give way to Protocols.
	TLSConfig *tls.Config

	// Protocols is HTTP/1 and HTTP/2 if nil. As in net/http, http URLs use HTTP/2
	// only if it has UnencryptedHTTP2 and not HTTP1.
	Protocols *http.Protocols

	// HTTP2 tunes HTTP/2. A SendPingTimeout of 0 means 30 seconds here, and a
	// negative one turns the health check off.
	HTTP2 *http.HTTP2Config

	// Timeout bounds Get and Do, with all their attempts and redirects and the
	// reading of the body. 0 is no bound. RoundTrip ignores it.
	Timeout time.Duration

	// ConnectTimeout bounds the making of a connection, with its proxy and TLS
	// handshakes. 0 means 30 seconds.
	ConnectTimeout time.Duration

	// IdleConnTimeout is how long an unused connection is kept. 0 means 90 seconds.
	IdleConnTimeout time.Duration

	// DialContext, if not nil, makes the TCP connections.
	DialContext func(ctx context.Context, network, addr string) (net.Conn, error)

	// Proxy returns the http, https or socks5 proxy for a request, or nil for none.
	// If Proxy is nil, HTTP_PROXY, HTTPS_PROXY and NO_PROXY are read by New.
	Proxy func(*http.Request) (*url.URL, error)

	// MaxConnsPerHost bounds the connections to an origin; further requests wait. 0
	// is no bound. Upgrades, and each proxy that Proxy returns, are counted apart.
	MaxConnsPerHost int

	// MaxIdleConnsPerHost bounds the unused HTTP/1 connections kept for an origin.
	// 0 means 256.
	MaxIdleConnsPerHost int

	// MaxResponseHeaderBytes bounds a response's head, together with any interim
	// ones. 0 means 1 MiB.
	MaxResponseHeaderBytes int

	// MaxResponseBytes bounds a body, once decoded, that Response.Bytes or a JSON
	// method reads into memory. 0 means 10 MiB.
	MaxResponseBytes int64

	// MaxRedirects is how many redirects Get and Do follow before they fail. 0 means
	// 10. If it is negative, a redirect is returned like any other response.
	MaxRedirects int

	// Jar, if not nil, keeps the cookies of Get and Do.
	Jar http.CookieJar

	// DisableCompression stops the client from asking for gzip, zstd and brotli and
	// decoding them, as it does for requests with no Accept-Encoding or Range.
	DisableCompression bool

	// Transport, if not nil, carries the requests in place of the client's own
	// connections. The fields about connections and compression then have no effect.
	Transport http.RoundTripper

	// Middleware wraps the transport, the first outermost. It runs for each attempt.
	Middleware []func(http.RoundTripper) http.RoundTripper

	// The layers, from the outermost to the one that wraps Middleware. nil is off, and
	// a zero value is a good default.
	Cache     *cache.Config
	Coalesce  *coalesce.Config
	Retry     *retry.Config
	Breaker   *breaker.Config
	RateLimit *ratelimit.Config

	// Logger, if not nil, gets a debug record of each attempt, without credentials or
	// the URL's query. It also serves the layers that have no logger of their own.
	Logger *slog.Logger
}

const (
	defaultConnectTimeout  = 30 * time.Second
	defaultIdleTimeout     = 90 * time.Second
	defaultSendPingTimeout = 30 * time.Second
	defaultMaxIdleConns    = 256
	defaultMaxHeadBytes    = 1 << 20
	defaultMaxBytes        = 10 << 20
	defaultMaxRedirects    = 10

	sessionsToCache = 256
)

// New returns a client, or an error that names the field of cfg that is wrong.
func New(cfg Config) (*Client, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	cfg.MaxResponseBytes = cmp.Or(cfg.MaxResponseBytes, defaultMaxBytes)
	cfg.MaxRedirects = cmp.Or(cfg.MaxRedirects, defaultMaxRedirects)
	c := &Client{cfg: cfg, transport: transport.New(cfg.forTransport())}
	if err := c.buildStack(); err != nil {
		return nil, err
	}
	return c, nil
}

func (cfg *Config) check() error {
	if err := layer.NoneNegative("client", map[string]int64{
		"Timeout": int64(cfg.Timeout), "ConnectTimeout": int64(cfg.ConnectTimeout), "IdleConnTimeout": int64(cfg.IdleConnTimeout),
		"MaxConnsPerHost": int64(cfg.MaxConnsPerHost), "MaxIdleConnsPerHost": int64(cfg.MaxIdleConnsPerHost),
		"MaxResponseHeaderBytes": int64(cfg.MaxResponseHeaderBytes), "MaxResponseBytes": cfg.MaxResponseBytes,
	}); err != nil {
		return err
	}
	for i, wrap := range cfg.Middleware {
		if wrap == nil {
			return fmt.Errorf("client: Config.Middleware[%d] is nil", i)
		}
	}
	switch t := cfg.TLSConfig; {
	case cfg.MaxResponseHeaderBytes > message.MaxHeadSize:
		return errors.New("client: Config.MaxResponseHeaderBytes is more than 1 GiB")
	case cfg.Protocols != nil && *cfg.Protocols == http.Protocols{}:
		return errors.New("client: Config.Protocols allows no protocol")
	case t != nil && t.MaxVersion != 0 && t.MinVersion > t.MaxVersion:
		return errors.New("client: Config.TLSConfig has a MinVersion above its MaxVersion")
	}
	return nil
}

func (cfg *Config) forTransport() transport.Config {
	t := transport.Config{
		TLS:            cmp.Or(cfg.TLSConfig.Clone(), &tls.Config{}),
		Dial:           cfg.DialContext,
		MaxConns:       cfg.MaxConnsPerHost,
		MaxIdleConns:   cmp.Or(cfg.MaxIdleConnsPerHost, defaultMaxIdleConns),
		ConnectTimeout: cmp.Or(cfg.ConnectTimeout, defaultConnectTimeout),
		IdleTimeout:    cmp.Or(cfg.IdleConnTimeout, defaultIdleTimeout),
		MaxHeadBytes:   cmp.Or(cfg.MaxResponseHeaderBytes, defaultMaxHeadBytes),
	}
	if t.TLS.ClientSessionCache == nil {
		t.TLS.ClientSessionCache = tls.NewLRUClientSessionCache(sessionsToCache)
	}
	if t.Dial == nil {
		t.Dial = new(net.Dialer).DialContext
	}
	if cfg.Proxy == nil {
		t.Proxy = httpproxy.FromEnvironment().ProxyFunc()
	}
	if cfg.Protocols != nil {
		t.Protocols = *cfg.Protocols
	} else {
		t.Protocols.SetHTTP1(true)
		t.Protocols.SetHTTP2(true)
	}
	if cfg.HTTP2 != nil {
		t.HTTP2 = *cfg.HTTP2
	}
	t.HTTP2.SendPingTimeout = cmp.Or(t.HTTP2.SendPingTimeout, defaultSendPingTimeout)
	t.HTTP2.PingTimeout = cmp.Or(max(t.HTTP2.PingTimeout, 0), h2.DefaultPingTimeout)
	return t
}
