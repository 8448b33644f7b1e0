// Package app is a few small applications, each written once for each server
// under test in that server's own idiom. Those of Routes all encode with
// encoding/json and send Date, Content-Type and Content-Length and no other
// header, so that the figures differ by the HTTP stack alone.
package app

import (
	"fmt"
	"io"
	"time"
)

// The routes.
const (
	PlainPath    = "/plain"
	HeadersPath  = "/headers" // only on Ramjet, for measuring clients
	FreshPath    = "/fresh"   // likewise; a cache may keep it
	JSONPath     = "/json"
	ParamsPath   = "/users/" + user + "/posts/" + post
	WaitPath     = "/wait"
	BackendPath  = "/backend"
	UploadPath   = "/upload"
	DownloadPath = "/download"

	paramsPattern = "/users/{user}/posts/{post}"
)

// What requests and replies hold.
const (
	Hello     = "Hello, World!"
	HelloJSON = `{"message":"` + Hello + `"}`
	TextType  = "text/plain; charset=utf-8"
	JSONType  = "application/json"
	BlobType  = "application/octet-stream"

	// Language is the Accept-Language that ParamsPath must be sent.
	Language = "en-GB,en;q=0.9"

	user, post = "gopher", "20481"
	wait       = 10 * time.Millisecond
)

// Headers are what HeadersPath must be sent, and sends back.
var Headers = func() (fields [][2]string) {
	for i, name := range []string{
		"Request-Id", "Trace", "Tenant", "Region", "Client-Version", "Feature-Flags",
		"Session", "Locale", "Deadline", "Priority-Class", "Shard", "Signature",
	} {
		fields = append(fields, [2]string{"X-" + name, fmt.Sprintf("value-%016x", uint64(i+1)*0x9e3779b97f4a7c15)})
	}
	return fields
}()

// Config says how to run a server.
type Config struct {
	Kind      Kind
	Addr      string
	Cert, Key string // PEM files; empty for cleartext
	Backend   string // the address that BackendPath calls, or a gateway's upstream
	Stream    bool   // request bodies may be too large to buffer
	HTTP2     bool   // also in cleartext
	Transfer  int64  // the size of an upload and of a download
	Root      string // the folder of Files
	Broadcast bool   // for WebSocket
}

// A Kind is an application. Each has servers of its own.
type Kind string

// The applications.
const (
	Routes     Kind = ""
	Gateway    Kind = "gateway"
	Middleware Kind = "middleware"
	Files      Kind = "files"
	WebSocket  Kind = "websocket"
	HTTP3      Kind = "h3"
)

// Servers maps an application and a name to the function that runs that server until it fails.
var Servers = map[Kind]map[string]func(Config) error{
	Routes: withRoutes, Gateway: gateways, Middleware: withMiddleware, Files: fileServers, WebSocket: webSockets, HTTP3: overHTTP3,
}

var withRoutes = map[string]func(Config) error{
	"ramjet":          serveRamjet,
	"ramjet-portable": serveRamjetPortable,
	"fasthttp":        func(cfg Config) error { return serveFastHTTP(cfg, false) },
	"fasthttp-lowmem": func(cfg Config) error { return serveFastHTTP(cfg, true) },
	"nethttp":         func(cfg Config) error { return onNetHTTP(cfg, newMux(cfg)) },
	"gin":             func(cfg Config) error { return onNetHTTP(cfg, newGin(cfg)) },
	"gin-ramjet":      serveGinOnRamjet,
	"echo":            func(cfg Config) error { return onNetHTTP(cfg, newEcho(cfg)) },
	"chi":             func(cfg Config) error { return onNetHTTP(cfg, newChi(cfg)) },
}

type message struct {
	Message string `json:"message"`
}

// paramsOK is what the ParamsPath handlers do with the values they read. A
// comparison, unlike an echo, adds no allocation of its own, and a wrong value
// under load becomes a status that the load generator counts.
func paramsOK(gotUser, gotPost, gotLanguage string) bool {
	return gotUser == user && gotPost == post && gotLanguage == Language
}

// Zeros returns the body of an upload or a download.
func Zeros(size int64) io.Reader { return io.LimitReader(zeros{}, size) }

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// consume reads an upload to its end and requires all of it.
func consume(body io.Reader, size int64) error {
	n, err := io.Copy(io.Discard, body)
	if err == nil && n != size {
		return io.ErrUnexpectedEOF
	}
	return err
}
