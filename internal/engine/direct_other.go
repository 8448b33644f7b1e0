//go:build !unix

package engine

import "net"

// A Direct is a client's socket, which this system cannot offer.
type Direct struct{ net.Conn }

// NewDirect returns nil.
func NewDirect(net.Conn) *Direct { return nil }

// SetIdle is never called.
func (*Direct) SetIdle(bool) {}

// Cork is never called.
func (*Direct) Cork() {}

// Corked is never called.
func (*Direct) Corked() bool { return false }
