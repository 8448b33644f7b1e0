package prometheus

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet/client"
)

// NewClient is [client.New] for a client whose figures are registered with reg, or with
// the default registry if that is nil. name is the value of their label "client", which
// no other client in the registry may have.
//
// Requests are measured for each attempt that reaches the transport, until the head of
// the response.
func NewClient(reg prometheus.Registerer, name string, cfg client.Config) (*client.Client, error) {
	labels := prometheus.Labels{"client": name}
	m := &clientMetrics{
		hosts: map[string]string{},
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ramjet_client_requests_total", ConstLabels: labels,
			Help: `Attempts that have ended, by status; "error" if there was none.`,
		}, []string{"host", "method", "status"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ramjet_client_request_duration_seconds", ConstLabels: labels, Buckets: durationBuckets,
			Help: "Time from the start of an attempt to the head of its response.",
		}, []string{"host", "method"}),
		inFlight: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "ramjet_client_requests_in_flight", ConstLabels: labels,
			Help: "Attempts that are waiting for the head of a response.",
		}),
		layers: layerFigures(&cfg, labels),
	}
	cfg.Middleware = append(slices.Clip(cfg.Middleware), func(next http.RoundTripper) http.RoundTripper { return measured{next, m} })
	var err error
	if m.client, err = client.New(cfg); err != nil {
		return nil, err
	}
	if err := register(reg, m); err != nil {
		return nil, errors.Join(fmt.Errorf("prometheus: client %q: %w", name, err), m.client.Close())
	}
	return m.client, nil
}

type clientMetrics struct {
	client    *client.Client
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	inFlight  prometheus.Gauge
	layers    []figure

	mu    sync.RWMutex
	hosts map[string]string
}

func (m *clientMetrics) Describe(ch chan<- *prometheus.Desc) {
	m.requests.Describe(ch)
	m.durations.Describe(ch)
	m.inFlight.Describe(ch)
	for _, f := range m.layers {
		ch <- f.desc
	}
}

func (m *clientMetrics) Collect(ch chan<- prometheus.Metric) {
	m.requests.Collect(ch)
	m.durations.Collect(ch)
	m.inFlight.Collect(ch)
	stats := m.client.Stats()
	for _, f := range m.layers {
		ch <- prometheus.MustNewConstMetric(f.desc, f.kind, f.value(&stats))
	}
}

const (
	maxHosts      = 100
	maxHostLength = 260 // a name and a port
)

func (m *clientMetrics) hostLabel(req *http.Request) string {
	if req.URL == nil || len(req.URL.Host) > maxHostLength {
		return other
	}
	host := strings.ToLower(req.URL.Host)
	m.mu.RLock()
	label, known := m.hosts[host]
	full := len(m.hosts) == maxHosts
	m.mu.RUnlock()
	if known {
		return label
	} else if full {
		return other
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if label, known = m.hosts[host]; known {
		return label
	} else if len(m.hosts) == maxHosts {
		return other
	}
	host = strings.Clone(host)
	m.hosts[host] = strings.ToValidUTF8(host, "?")
	return m.hosts[host]
}

type measured struct {
	next http.RoundTripper
	*clientMetrics
}

func (m measured) RoundTrip(req *http.Request) (*http.Response, error) {
	host, method, status := m.hostLabel(req), methodLabel(req.Method), "error"
	m.inFlight.Inc()
	defer m.inFlight.Dec()
	start := time.Now()
	resp, err := m.next.RoundTrip(req)
	if err == nil && resp != nil {
		status = statusLabel(resp.StatusCode)
	}
	m.durations.WithLabelValues(host, method).Observe(time.Since(start).Seconds())
	m.requests.WithLabelValues(host, method, status).Inc()
	return resp, err
}
