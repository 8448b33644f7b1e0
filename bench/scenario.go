//go:build linux

package main

import (
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// A request is a GET, or with an upload a POST, and the reply that it must get.
type request struct {
	path              string
	headers           []string // "Name: value", beside Host
	contentType, body string
	upload, download  int64 // zeros that are sent, and that come back in place of body
}

// with returns r with more headers.
func (r request) with(headers ...string) request {
	r.headers = slices.Concat(r.headers, headers)
	return r
}

func uploadOf(size int64) request {
	return request{path: app.UploadPath, upload: size, contentType: app.TextType, body: app.Hello}
}

func downloadOf(size int64) request {
	return request{path: app.DownloadPath, download: size, contentType: app.BlobType}
}

// A load is one kind of request, repeated on a fixed number of connections.
type load struct {
	request
	label    string // tells the loads of one scenario apart
	conns    int
	pipeline int // requests sent at once; 0 for no pipelining
	streams  int // open at once on each HTTP/2 connection

	checkEach bool // wrk compares every body, which slows it
}

// A scenario is one or more loads at the same time, and the target for them.
type scenario struct {
	name, about   string
	loads         []load
	tls, twoCores bool
	h2            bool
	gin           bool     // compares the Gin app on two servers
	gateway       bool     // its servers are proxies, in front of Ramjet
	lineup        []string // the usual servers, if not those of HTTP/1.1; see usual
	metric        metric
	target        float64 // the least ratio to the baseline; 0 for none
}

var (
	plainGET   = request{path: app.PlainPath, contentType: app.TextType, body: app.Hello}
	jsonGET    = request{path: app.JSONPath, contentType: app.JSONType, body: app.HelloJSON}
	waitGET    = request{path: app.WaitPath, contentType: app.TextType, body: app.Hello}
	backendGET = request{path: app.BackendPath, contentType: app.TextType, body: app.Hello}
	closeGET   = plainGET.with("Connection: close")
	paramsGET  = browserGET.with("Connection: keep-alive")
	routeGET   = request{path: app.ParamsPath, headers: []string{"Accept-Language: " + app.Language}, contentType: app.TextType, body: app.Hello}
	browserGET = routeGET.with(
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
		"Accept-Encoding: gzip, deflate, br, zstd",
		"Referer: https://example.com/users/gopher/posts",
		"Cookie: sid=6f1c0a9e4b7d42f8a35e90c1d2b87a64; theme=dark",
		"Upgrade-Insecure-Requests: 1",
	)
)

const (
	connections = 256
	h2Transfer  = 64 << 20
)

// Who runs the HTTP/2 scenarios. nghttpd only serves files.
var (
	h2Apps = []string{"ramjet", "gin", "nethttp", "echo", "chi"}
	h2All  = append(slices.Clone(h2Apps), nghttpdName)
)

var gateways = []string{"ramjet-proxy", "reverseproxy", nginxName}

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
	{name: "gateway", about: "a reverse proxy: plain GET, every body checked", loads: []load{{request: plainGET, conns: connections, checkEach: true}}, gateway: true, lineup: gateways, metric: perCPU, target: 2},

	{name: "h2-plain", about: "HTTP/2, 16 connections x 32 streams: plain GET", loads: streams(plainGET, 16, 32), h2: true, lineup: h2All, metric: perCPU, target: 25},
	{name: "h2-json", about: "likewise: JSON", loads: streams(jsonGET, 16, 32), h2: true, lineup: h2Apps, metric: perCPU, target: 18},
	{name: "h2-params", about: "likewise: two route parameters and one header", loads: streams(routeGET, 16, 32), h2: true, lineup: h2Apps, metric: perCPU, target: 18},
	{name: "h2-tls", about: "likewise: plain GET over TLS", loads: streams(plainGET, 16, 32), h2: true, tls: true, lineup: h2All, metric: perCPU, target: 20},
	{name: "h2-gin", about: "likewise: an unchanged Gin app, parameters and 7 browser-like headers", loads: streams(browserGET, 16, 32), h2: true, gin: true, metric: perCPU, target: 5},
	{name: "h2-upload", about: "HTTP/2, one stream: 64 MiB up", loads: streams(uploadOf(h2Transfer), 1, 1), h2: true, lineup: []string{"ramjet", "nethttp"}, metric: perSecond, target: 1},
	{name: "h2-download", about: "HTTP/2, one stream: 64 MiB down", loads: streams(downloadOf(h2Transfer), 1, 1), h2: true, lineup: []string{"ramjet", "nethttp", nghttpdName}, metric: perSecond, target: 1},
	{name: "h2-conns", about: "HTTP/2, 256 connections x 1 stream: plain GET", loads: streams(plainGET, connections, 1), h2: true, lineup: h2All, metric: perCPU},
}

func streams(r request, conns, each int) []load {
	return []load{{request: r, conns: conns, streams: each}}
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
	for _, sc := range clientScenarios {
		all = append(all, sc.name)
	}
	for _, sc := range memoryScenarios {
		all = append(all, sc.name)
	}
	return all
}

// usual returns the servers that run unless others are chosen: the one that the
// target is for, the baseline that it is set against, and any others.
func (sc scenario) usual() []string {
	switch {
	case sc.lineup != nil:
		return sc.lineup
	case sc.gin:
		return []string{"gin-ramjet", "gin"}
	}
	return []string{"ramjet", "fasthttp", "nethttp"}
}

func (sc scenario) pair() (subject, baseline string) { return sc.usual()[0], sc.usual()[1] }

// servers returns which of the chosen servers can take part, or with none chosen
// the usual ones.
func (sc scenario) servers(chosen []string) []string {
	if chosen == nil {
		return sc.usual()
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(name string) bool {
		return sc.gin && !strings.HasPrefix(name, "gin") ||
			sc.gateway != slices.Contains(gateways, name) ||
			sc.h2 && strings.HasPrefix(name, "fasthttp") ||
			name == nghttpdName && !slices.Contains(sc.lineup, name)
	})
}

// runLength lengthens wrk's TLS runs. Each opens with hundreds of
// handshakes, which would otherwise be a tenth or more of what is measured.
func (sc scenario) runLength(usual time.Duration) time.Duration {
	if sc.tls && !sc.h2 {
		return 3 * usual
	}
	return usual
}

func (sc scenario) callsBackend() bool {
	return slices.ContainsFunc(sc.loads, func(l load) bool { return l.path == app.BackendPath })
}
