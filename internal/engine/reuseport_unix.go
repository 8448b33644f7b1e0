//go:build unix && !solaris

package engine

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ReusePort sets SO_REUSEPORT. It is a net.ListenConfig.Control function.
// It refuses Multipath TCP, so that package net falls back on a socket that
// suits Handover.
func ReusePort(_, _ string, socket syscall.RawConn) error {
	var setErr error
	err := socket.Control(func(fd uintptr) {
		if setErr = errors.ErrUnsupported; canHandOver(int(fd)) {
			setErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
		}
	})
	if err != nil {
		return err
	}
	return os.NewSyscallError("setsockopt SO_REUSEPORT", setErr)
}
