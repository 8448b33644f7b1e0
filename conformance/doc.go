// Package conformance tests that programs written for net/http run unchanged on
// Ramjet, with net/http as the oracle. It is a module of its own so that the
// frameworks it imports stay out of users' go.mod.
package conformance
