//go:build !linux

package engine

import "net"

// Handover returns accepter and nil: only on Linux can a listener leave a shared port in
// good order.
func Handover(_, accepter net.Listener) (ln net.Listener, leave func()) { return accepter, nil }

func canHandOver(int) bool { return true }
