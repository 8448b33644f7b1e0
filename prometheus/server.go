package prometheus

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/exchange"
)

// Instrument registers a server's figures with reg, or with the default registry if that is nil,
// and returns the middleware that measures its requests. They are labelled by route pattern, or
// "unmatched". srv, which may be nil, adds the figures of its connections.
//
// Put the middleware on the root router, so that it sees 404s, and outside any whose refusals
// should count. A panic counts as 500. A response that fails once it has begun keeps its status,
// and shows in srv's ramjet_server_errors_total.
//
// For several servers, give each a registerer from [prometheus.WrapRegistererWith].
func Instrument(reg prometheus.Registerer, srv *ramjet.Server) (ramjet.Middleware, error) {
	m := &serverMetrics{
		srv: srv, series: map[seriesKey]series{},
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ramjet_server_requests_total", Help: "Requests that have been answered.",
		}, []string{"route", "method", "status"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ramjet_server_request_duration_seconds", Help: "Time that handlers have taken.", Buckets: durationBuckets,
		}, []string{"route", "method"}),
		bytes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ramjet_server_response_bytes_total", Help: "Content that handlers have written.",
		}, []string{"route", "method"}),
	}
	if err := register(reg, m); err != nil {
		return nil, fmt.Errorf("prometheus: %w", err)
	}
	return m.measure, nil
}

var (
	inFlightDesc    = prometheus.NewDesc("ramjet_server_requests_in_flight", "Handlers that are running.", nil, nil)
	connectionsDesc = prometheus.NewDesc("ramjet_server_connections_total", "Connections that have been accepted.", nil, nil)
	openDesc        = prometheus.NewDesc("ramjet_server_open_connections", "Connections that are open.", nil, nil)
	errorsDesc      = prometheus.NewDesc("ramjet_server_errors_total", "Malformed requests, failed handshakes, panics, aborted responses and statuses from 500 up.", nil, nil)
)

type serverMetrics struct {
	srv             *ramjet.Server
	requests, bytes *prometheus.CounterVec
	durations       *prometheus.HistogramVec
	inFlight        atomic.Int64

	// series spares each request three searches by label. Routes, methods and statuses bound it.
	mu     sync.RWMutex
	series map[seriesKey]series
}

type seriesKey struct {
	route, method string
	status        int
}

type series struct {
	requests, bytes prometheus.Counter
	durations       prometheus.Observer
}

func (m *serverMetrics) Describe(ch chan<- *prometheus.Desc) {
	m.requests.Describe(ch)
	m.durations.Describe(ch)
	m.bytes.Describe(ch)
	for _, desc := range [...]*prometheus.Desc{inFlightDesc, connectionsDesc, openDesc, errorsDesc} {
		ch <- desc
	}
}

func (m *serverMetrics) Collect(ch chan<- prometheus.Metric) {
	ch <- prometheus.MustNewConstMetric(inFlightDesc, prometheus.GaugeValue, float64(m.inFlight.Load()))
	m.requests.Collect(ch)
	m.durations.Collect(ch)
	m.bytes.Collect(ch)
	if m.srv != nil {
		stats := m.srv.Stats()
		ch <- prometheus.MustNewConstMetric(connectionsDesc, prometheus.CounterValue, float64(stats.Connections))
		ch <- prometheus.MustNewConstMetric(openDesc, prometheus.GaugeValue, float64(stats.OpenConnections))
		ch <- prometheus.MustNewConstMetric(errorsDesc, prometheus.CounterValue, float64(stats.Errors))
	}
}

// epoch makes a reading of the clock a monotonic one only, which is half the cost.
var epoch = time.Now()

func (m *serverMetrics) measure(next ramjet.Handler) ramjet.Handler {
	return func(c *ramjet.Context) (err error) {
		m.inFlight.Add(1)
		start, returned := time.Since(epoch), false
		defer func() {
			status, size := c.Written()
			s := m.seriesFor(seriesKey{c.Route(), methodLabel(c.Method()), exchange.FinalStatus(c.Context, status, returned, err)})
			s.requests.Inc()
			s.bytes.Add(float64(size))
			s.durations.Observe((time.Since(epoch) - start).Seconds())
			m.inFlight.Add(-1) // last, so that no scrape misses the request
		}()
		err = next(c)
		returned = true
		return err
	}
}

func (m *serverMetrics) seriesFor(key seriesKey) series {
	m.mu.RLock()
	s, ok := m.series[key]
	m.mu.RUnlock()
	if !ok {
		route := strings.ToValidUTF8(cmp.Or(key.route, "unmatched"), "?")
		s = series{
			m.requests.WithLabelValues(route, key.method, statusLabel(key.status)),
			m.bytes.WithLabelValues(route, key.method), m.durations.WithLabelValues(route, key.method),
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.series[key] = s
	}
	return s
}
