// Package soak holds the tests that run the whole stack for long, or beyond its means.
// All their traffic stays on the loopback interface. A long soak is
//
//	go test ./internal/soak -run Soak -timeout 0 -v -duration 30m
package soak
