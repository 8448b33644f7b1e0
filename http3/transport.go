package http3

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"golang.org/x/net/http/httpproxy"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/table"
)

// TransportConfig is a Transport's settings. Its zero value is a good default.
type TransportConfig struct {
	// TLSConfig is copied. It also serves the default Fallback.
	TLSConfig *tls.Config

	// QUICConfig, if not nil, tunes QUIC. A MaxIdleTimeout of 0 means 10 seconds, and a
	// KeepAlivePeriod of 0 two fifths of that.
	QUICConfig *quic.Config

	// Fallback carries the requests that HTTP/3 does not. If it is nil, it is a
	// *client.Client of the Transport's own. Its dialler and proxy have no say over QUIC.
	Fallback http.RoundTripper

	// DisableCompression keeps requests from asking for a compressed response, which is
	// otherwise decoded. It also serves the default Fallback.
	DisableCompression bool
}

// A Transport is an [http.RoundTripper], for client.Config.Transport or an http.Client, that
// uses HTTP/3 with origins that have announced it by Alt-Svc. It is safe for concurrent use.
//
// Everything else goes over TCP: an origin's first request, upgrades, requests for which the
// environment names a proxy, and for 5 minutes those to an origin that QUIC has failed to
// reach. No request waits more than 300 ms for a QUIC handshake. A connection that falls
// silent later is given up after QUICConfig.MaxIdleTimeout.
type Transport struct {
	cfg      TransportConfig
	fallback layer.Next
	own      *client.Client // the fallback, unless that is the program's
	h3       http3.Transport
	proxy    func(*url.URL) (*url.URL, error)
	origins  *table.Table[origin]

	life  context.Context
	end   context.CancelFunc
	mu    sync.Mutex
	links map[*link]struct{}
	group sync.WaitGroup
}

// NewTransport returns a Transport, which should be closed.
func NewTransport(cfg TransportConfig) (*Transport, error) {
	t := &Transport{
		h3:    http3.Transport{DisableCompression: cfg.DisableCompression, MaxResponseHeaderBytes: 1 << 20},
		proxy: httpproxy.FromEnvironment().ProxyFunc(), links: map[*link]struct{}{},
		origins: table.New(layer.MaxOrigins, func(string) *origin { return new(origin) }),
	}
	if cfg.Fallback == nil {
		var err error
		if t.own, err = client.New(client.Config{TLSConfig: cfg.TLSConfig, DisableCompression: cfg.DisableCompression}); err != nil {
			return nil, err
		}
		cfg.Fallback = t.own
	}
	cfg.TLSConfig = cmp.Or(cfg.TLSConfig.Clone(), new(tls.Config))
	cfg.TLSConfig.NextProtos = []string{http3.NextProtoH3}
	// A path that has stopped carrying UDP shows only as silence, so that is not borne for long.
	q := cmp.Or(cfg.QUICConfig, new(quic.Config)).Clone()
	q.MaxIdleTimeout = cmp.Or(q.MaxIdleTimeout, 10*time.Second)
	q.KeepAlivePeriod = cmp.Or(q.KeepAlivePeriod, q.MaxIdleTimeout*2/5)
	q.MaxIncomingStreams = -1 // RFC 9114, 6.1: a server opens none
	cfg.QUICConfig = q
	t.cfg, t.fallback = cfg, layer.NewNext(cfg.Fallback)
	t.life, t.end = context.WithCancel(context.Background())
	return t, nil
}

// RoundTrip implements [http.RoundTripper]. A request that fails over HTTP/3 is made again
// over TCP if that is safe: the server has not acted on it, or its method only reads, and its
// body can be sent again.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.life.Err() != nil {
		return nil, layer.Refuse(req, layer.PhaseRequest, client.ErrClosed)
	}
	if req.URL == nil || req.URL.Scheme != "https" {
		return t.fallback.RoundTrip(req)
	}
	o := t.origins.Get(layer.Origin(req.URL))
	resp, again, err := t.tryHTTP3(o, req)
	if again != nil {
		sent := err != nil && layer.Describe(req, err).Sent
		if resp, err = t.fallback.RoundTrip(again); err != nil && sent {
			failure := layer.Describe(req, err)
			failure.Sent = true
			return nil, failure
		}
	}
	if err != nil {
		return nil, err
	}
	if lines := resp.Header["Alt-Svc"]; lines != nil && resp.StatusCode != http.StatusMisdirectedRequest {
		if proxy, err := t.proxy(req.URL); proxy == nil && err == nil {
			o.learn(parseAltSvc(lines, req.URL.Hostname()))
		}
	}
	return resp, nil
}

// CloseIdleConnections closes the connections that carry no request, over TCP too.
func (t *Transport) CloseIdleConnections() {
	t.mu.Lock()
	links := slices.Collect(maps.Keys(t.links))
	t.mu.Unlock()
	for _, l := range links {
		l.closeIfIdle()
	}
	t.fallback.CloseIdleConnections()
}

// Close closes every connection but those of a Fallback of the program's own. Requests under
// way, and later ones, fail.
func (t *Transport) Close() error {
	t.mu.Lock()
	t.end()
	t.mu.Unlock()
	t.group.Wait()
	if t.own != nil {
		return t.own.Close()
	}
	return nil
}
