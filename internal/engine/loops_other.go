//go:build !linux

package engine

import (
	"errors"
	"fmt"
	"net"
	"runtime"
)

// Loops is the event-loop engine, which this system does not have.
type Loops struct{}

// NewLoops always fails here.
func NewLoops() (*Loops, error) {
	return nil, fmt.Errorf("the event loop needs Linux, not %s: %w", runtime.GOOS, errors.ErrUnsupported)
}

// Adopt takes no connection.
func (*Loops) Adopt(net.Conn) (Conn, bool) { return nil, false }

// Listener returns ln.
func (*Loops) Listener(ln net.Listener) net.Listener { return ln }

// Close has nothing to end.
func (*Loops) Close() {}
