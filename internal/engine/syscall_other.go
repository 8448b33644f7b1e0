//go:build unix && !linux

package engine

import "syscall"

func receive(fd int, p []byte) (int, syscall.Errno) { return result(syscall.Read(fd, p)) }
func send(fd int, a, _ []byte) (int, syscall.Errno) { return result(syscall.Write(fd, a)) }

// touchDirect has nothing to do, since these are ordinary system calls.
func touchDirect() {}
