// Package conformance tests Ramjet against other people's code: frameworks written
// for net/http, with net/http as the oracle, and HTTP/2 and gRPC suites and
// clients. It is a module of its own so that they stay out of users' go.mod.
//
// A test that needs curl or nghttp skips where that is absent, unless CI is set.
package conformance
