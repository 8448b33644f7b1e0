//go:build linux

package main

import (
	"slices"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/bench/internal/drive"
)

var (
	plainGET   = request{path: app.PlainPath, contentType: app.TextType, body: app.Hello}
	jsonGET    = request{path: app.JSONPath, contentType: app.JSONType, body: app.HelloJSON}
	waitGET    = request{path: app.WaitPath, contentType: app.TextType, body: app.Hello}
	backendGET = request{path: app.BackendPath, contentType: app.TextType, body: app.Hello}
	closeGET   = plainGET.with(closeHeader)
	corsGET    = request{
		path: app.PlainPath, headers: []string{"Origin: " + app.Origin},
		contentType: app.TextType, body: app.Hello, replyHeaders: []string{"Access-Control-Allow-Origin", "X-Request-Id"},
	}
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
	closeHeader = "Connection: close"
	connections = 256
	h2Transfer  = 64 << 20
)

// The lineups. The canned server has no TLS, and nghttpd and h2o only serve files.
var (
	h1Apps           = []string{"ramjet", "fasthttp", "nethttp"}
	h1All            = slices.Concat(h1Apps, []string{cannedName})
	ginApps          = []string{"gin-ramjet", "gin"}
	h2Apps           = []string{"ramjet", "gin", "nethttp", "echo", "chi"}
	h2Canned         = slices.Concat(h2Apps, []string{cannedName})
	h2TLS            = slices.Concat(h2Apps, []string{nghttpdName, h2oName})
	h2All            = slices.Concat(h2TLS, []string{cannedName})
	gateways         = []string{"ramjet-proxy", "reverseproxy", nginxName}
	fileServers      = []string{"ramjet", "fasthttp", nginxName}
	webSocketServers = []string{"ramjet", "gws", "ramjet-read", "gorilla", "coder"}
)

var (
	nearCeiling   = targets{cannedName: 0.9}
	levelWithH2o  = targets{h2oName: 1}
	aheadOfOthers = targets{"gorilla": 1, "coder": 1}
)

var scenarios = []scenario{
	{name: "plain", about: "plain GET", loads: only(plainGET), lineup: h1All, metric: perCPU, target: 1.5, also: nearCeiling},
	{name: "json", about: "JSON", loads: only(jsonGET), lineup: h1All, metric: perCPU, target: 1.4, also: nearCeiling},
	{name: "params", about: "two route parameters, 8 browser-like headers", loads: only(paramsGET), lineup: h1All, metric: perCPU, target: 1.4, also: nearCeiling},
	{name: "pipeline", about: "pipelined 16 deep", loads: []load{{request: plainGET, conns: connections, pipeline: 16}}, lineup: h1All, metric: perCPU, target: 1.6, also: nearCeiling},
	{name: "tls", about: "plain GET over TLS, in runs three times as long", loads: only(plainGET), tls: true, lineup: h1Apps, metric: perCPU, target: 1.2},
	{name: "single", about: "one connection, server on one core", loads: []load{{request: plainGET, conns: 1}}, lineup: h1All, metric: perCPU, target: 1.1},
	{name: "single-2core", about: "one connection, server on both cores", loads: []load{{request: plainGET, conns: 1}}, twoCores: true, lineup: h1Apps, metric: perCPU, target: 1.1},
	{name: "wait", about: "every handler waits 10 ms", loads: only(waitGET), lineup: h1Apps, metric: perSecond, target: 1},
	{name: "backend", about: "every handler calls a 200 us backend", loads: only(backendGET), lineup: h1Apps, metric: perSecond, target: 1},
	{name: "wait-mixed", about: "half the connections wait 10 ms, half get plain GETs", loads: mixed(waitGET), lineup: h1Apps, metric: tailLatency, target: 1},
	{name: "backend-mixed", about: "half the connections call the backend, half get plain GETs", loads: mixed(backendGET), lineup: h1Apps, metric: tailLatency, target: 1},
	{name: "churn", about: "a new connection per request", loads: only(closeGET), lineup: h1All, metric: perCPU, target: 1},
	{name: "gin", about: "an unchanged Gin app: plain GET", loads: only(plainGET), lineup: ginApps, metric: perCPU, target: 1.8},
	{name: "gin-params", about: "an unchanged Gin app: parameters and headers", loads: only(paramsGET), lineup: ginApps, metric: perCPU, target: 1.8},
	{name: "gin-fasthttp", about: "an unchanged Gin app against bare fasthttp: plain GET", loads: only(plainGET), lineup: []string{"gin-ramjet", "fasthttp"}, metric: perCPU, target: 1},
	{name: "gateway", about: "a reverse proxy: plain GET, every body checked", loads: []load{{request: plainGET, conns: connections, checkEach: true}}, kind: app.Gateway, lineup: gateways, metric: perCPU, target: 2},

	{name: "h2-plain", about: "HTTP/2, 16 connections x 32 streams: plain GET", loads: streams(plainGET, 16, 32), h2: true, lineup: h2All, metric: perCPU, target: 25, also: levelWithH2o},
	{name: "h2-json", about: "HTTP/2, 16 x 32: JSON", loads: streams(jsonGET, 16, 32), h2: true, lineup: h2Canned, metric: perCPU, target: 18},
	{name: "h2-params", about: "HTTP/2, 16 x 32: two route parameters and one header", loads: streams(routeGET, 16, 32), h2: true, lineup: h2Canned, metric: perCPU, target: 18},
	{name: "h2-tls", about: "HTTP/2, 16 x 32: plain GET over TLS", loads: streams(plainGET, 16, 32), h2: true, tls: true, lineup: h2TLS, metric: perCPU, target: 20, also: levelWithH2o},
	{name: "h2-gin", about: "HTTP/2, 16 x 32: an unchanged Gin app, parameters and 7 browser-like headers", loads: streams(browserGET, 16, 32), h2: true, lineup: ginApps, metric: perCPU, target: 5},
	{name: "h2-conns", about: "HTTP/2, 256 connections x 1 stream: plain GET", loads: streams(plainGET, connections, 1), h2: true, lineup: h2All, metric: perCPU, also: levelWithH2o},
	{name: "h2-upload", about: "HTTP/2, one stream: 64 MiB up", loads: streams(uploadOf(h2Transfer), 1, 1), h2: true, lineup: []string{"ramjet", "nethttp"}, metric: perSecond, target: 1},
	{name: "h2-download", about: "HTTP/2, one stream: 64 MiB down", loads: streams(downloadOf(h2Transfer), 1, 1), h2: true, lineup: []string{"ramjet", "nethttp", nghttpdName}, metric: perSecond, target: 1},

	{name: "ramp-plain", about: "plain GET", loads: ramp(plainGET), h2: true, lineup: h2Canned, metric: perSecond},
	{name: "ramp-json", about: "JSON", loads: ramp(jsonGET), h2: true, lineup: h2Apps, metric: perSecond},
	{name: "ramp-params", about: "two route parameters", loads: ramp(routeGET), h2: true, lineup: h2Apps, metric: perSecond},

	{name: "latency", about: "20,000 plain GETs a second over 256 connections", loads: []load{{request: plainGET, driver: drive.Paced, conns: connections, rate: 20_000}}, lineup: h1All, metric: tailLatency},

	{name: "middleware", about: "recover, request id, access log, CORS and metrics", loads: only(corsGET), kind: app.Middleware, lineup: []string{"ramjet", "fiber", "gin"}, metric: perCPU, target: 1.3, also: targets{"gin": 2.5}},
	{name: "files-4k", about: "a file of 4 KiB", loads: only(fileOf(4 << 10)), kind: app.Files, lineup: fileServers, metric: perCPU, target: 1},
	{name: "files-10m", about: "a file of 10 MiB, on 4 connections", loads: []load{{request: fileOf(10 << 20), conns: 4}}, kind: app.Files, lineup: fileServers, metric: perCPU, target: 1},

	{name: "ws-echo", about: "echoes of 64 B, on 256 connections", loads: messages(drive.Echo, connections, 64), kind: app.WebSocket, lineup: webSocketServers, metric: perCPU, target: 1, also: aheadOfOthers},
	{name: "ws-echo-16k", about: "echoes of 16 KiB, on 256 connections", loads: messages(drive.Echo, connections, 16<<10), kind: app.WebSocket, lineup: webSocketServers, metric: perCPU, target: 1, also: aheadOfOthers},
	{name: "ws-broadcast", about: "deliveries of 64 B, broadcast to 5,000 connections", loads: messages(drive.Broadcast, 5000, 64), kind: app.WebSocket, lineup: []string{"ramjet", "gws", "gorilla", "coder"}, metric: perCPU, target: 1, also: aheadOfOthers},
	{name: "h3", about: "HTTP/3, 16 connections x 8 streams: plain GET", loads: []load{{request: plainGET, driver: drive.HTTP3, conns: 16, streams: 8}}, kind: app.HTTP3, tls: true, lineup: []string{"ramjet", "quic-go"}, metric: perCPU, target: 0.95},
}
