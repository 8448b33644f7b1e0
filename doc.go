// Package ramjet is an HTTP server and router.
//
// [Server] replaces [net/http.Server] and runs any [net/http.Handler]. [Router]
// is such a handler, which Server recognises and runs without building
// net/http's types.
//
// A handler may block, keep any string or byte slice it was given, stream in
// both directions and watch its context. The one rule is that a [*Context] ends
// with its handler.
package ramjet
