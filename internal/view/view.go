// Package view reads bytes as a string, and a string as bytes, without a copy.
//
// A view is for passing to code of ours that neither keeps nor changes it. It
// must never reach a user: what the public API returns is valid for ever.
package view

import "unsafe"

// String returns a string that is valid only until b changes.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns a slice that must only be read.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
