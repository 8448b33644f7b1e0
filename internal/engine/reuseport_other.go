//go:build !unix || solaris

package engine

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
)

// ReusePort fails: this system has no SO_REUSEPORT.
func ReusePort(_, _ string, _ syscall.RawConn) error {
	return fmt.Errorf("SO_REUSEPORT on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}
