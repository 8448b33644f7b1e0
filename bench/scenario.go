//go:build linux

package main

import (
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// A request is a GET and the reply that it must get.
type request struct {
	path              string
	headers           []string // "Name: value", beside Host
	contentType, body string
}

// A load is one kind of request, repeated on a fixed number of connections.
type load struct {
	request
	label    string // tells the loads of one scenario apart
	conns    int
	pipeline int // requests sent at once; 0 for no pipelining
}

// A scenario is one or more loads at the same time, and the target for them.
type scenario struct {
	name, about   string
	loads         []load
	tls, twoCores bool
	gin           bool // compares the Gin app on two servers
	metric        metric
	target        float64 // the least ratio to the baseline
}

var (
	plainGET   = request{app.PlainPath, nil, app.TextType, app.Hello}
	jsonGET    = request{app.JSONPath, nil, app.JSONType, app.HelloJSON}
	waitGET    = request{app.WaitPath, nil, app.TextType, app.Hello}
	backendGET = request{app.BackendPath, nil, app.TextType, app.Hello}
	closeGET   = request{app.PlainPath, []string{"Connection: close"}, app.TextType, app.Hello}
	paramsGET  = request{app.ParamsPath, []string{
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
		"Accept-Language: " + app.Language,
		"Accept-Encoding: gzip, deflate, br, zstd",
		"Referer: https://example.com/users/gopher/posts",
		"Cookie: sid=6f1c0a9e4b7d42f8a35e90c1d2b87a64; theme=dark",
		"Connection: keep-alive",
		"Upgrade-Insecure-Requests: 1",
	}, app.TextType, app.Hello}
)

const connections = 256

var scenarios = []scenario{
	{name: "plain", about: "plain GET", loads: only(plainGET), metric: perCPU, target: 1.5},
	{name: "json", about: "JSON", loads: only(jsonGET), metric: perCPU, target: 1.4},
	{name: "params", about: "two route parameters, 8 browser-like headers", loads: only(paramsGET), metric: perCPU, target: 1.4},
	{name: "pipeline", about: "pipelined 16 deep", loads: []load{{request: plainGET, conns: connections, pipeline: 16}}, metric: perCPU, target: 1.6},
	{name: "tls", about: "plain GET over TLS, in runs three times as long", loads: only(plainGET), tls: true, metric: perCPU, target: 1.2},
	{name: "single", about: "one connection, server on one core", loads: []load{{request: plainGET, conns: 1}}, metric: perCPU, target: 1.1},
	{name: "single-2core", about: "one connection, server on both cores", loads: []load{{request: plainGET, conns: 1}}, twoCores: true, metric: perCPU, target: 1.1},
	{name: "wait", about: "every handler waits 10 ms", loads: only(waitGET), metric: perSecond, target: 1},
	{name: "backend", about: "every handler calls a 200 us backend", loads: only(backendGET), metric: perSecond, target: 1},
	{name: "wait-mixed", about: "half the connections wait 10 ms, half get plain GETs", loads: mixed(waitGET), metric: tailLatency, target: 1},
	{name: "backend-mixed", about: "half the connections call the backend, half get plain GETs", loads: mixed(backendGET), metric: tailLatency, target: 1},
	{name: "churn", about: "a new connection per request", loads: only(closeGET), metric: perCPU, target: 1},
	{name: "gin", about: "an unchanged Gin app: plain GET", loads: only(plainGET), gin: true, metric: perCPU, target: 1.8},
	{name: "gin-params", about: "an unchanged Gin app: parameters and headers", loads: only(paramsGET), gin: true, metric: perCPU, target: 1.8},
}

func only(r request) []load { return []load{{request: r, conns: connections}} }

func mixed(slow request) []load {
	return []load{
		{request: slow, label: "slow", conns: connections / 2},
		{request: plainGET, label: "fast", conns: connections / 2},
	}
}

func scenarioNames() []string {
	var all []string
	for _, sc := range scenarios {
		all = append(all, sc.name)
	}
	for _, sc := range memoryScenarios {
		all = append(all, sc.name)
	}
	return all
}

// pair names the server that the target is for and the one it is set against.
func (sc scenario) pair() (subject, baseline string) {
	if sc.gin {
		return "gin-ramjet", "gin"
	}
	return "ramjet", "fasthttp"
}

// servers returns which of the chosen servers take part, or with none chosen
// the usual ones: the baseline in the middle, so that it runs next to each.
func (sc scenario) servers(chosen []string) []string {
	subject, baseline := sc.pair()
	switch {
	case sc.gin && chosen == nil:
		return []string{subject, baseline}
	case sc.gin:
		return slices.DeleteFunc(slices.Clone(chosen), func(name string) bool { return !strings.HasPrefix(name, "gin") })
	case chosen == nil:
		return []string{subject, baseline, "nethttp"}
	}
	return chosen
}

// runLength lengthens TLS runs. Each opens with a handshake on every
// connection, which would otherwise be a tenth or more of what is measured.
func (sc scenario) runLength(usual time.Duration) time.Duration {
	if sc.tls {
		return 3 * usual
	}
	return usual
}

func (sc scenario) callsBackend() bool {
	return slices.ContainsFunc(sc.loads, func(l load) bool { return l.path == app.BackendPath })
}
