// Package prometheus exports Ramjet's figures as Prometheus metrics.
//
// No label takes its value from a request without a bound: unusual methods, and hosts
// beyond the first 100, are counted as "other".
package prometheus

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/message"
)

const other = "other"

// durationBuckets run from what a call within a machine takes to a long time-out.
var durationBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

func methodLabel(method string) string {
	if method == "" {
		return http.MethodGet
	}
	if known := message.KnownMethod([]byte(method)); known != "" {
		return known
	}
	return other
}

func statusLabel(status int) string {
	if http.StatusText(status) == "" && status != exchange.StatusClientGone {
		return other
	}
	return strconv.Itoa(status)
}

func register(reg prometheus.Registerer, c prometheus.Collector) error {
	if reg == nil {
		reg = prometheus.DefaultRegisterer
	}
	return reg.Register(c)
}
