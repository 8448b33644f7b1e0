package engine

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ramjet/ramjet/internal/race"
)

// These calls never block, so they are made raw, without telling Go's
// scheduler. Each pointer is converted inside the call expression, which keeps
// its memory alive and in place until the call returns.
//
// The race detector learns that a write happens before the matching read only
// from syscall.Read and syscall.Write, so race builds use those.

// maxRawWrite is the most that is sent without telling the scheduler: the
// goroutine cannot be stopped while the kernel copies.
const maxRawWrite = 64 << 10

// epollPoll fetches the events that are ready, without waiting.
func epollPoll(fd int, events []unix.EpollEvent) int {
	for {
		n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT,
			uintptr(fd), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
		if errno == 0 {
			return int(n)
		}
		if errno != unix.EINTR {
			return 0
		}
	}
}

// receive reads into p, which is not empty.
func receive(fd int, p []byte) (int, syscall.Errno) {
	if race.Enabled {
		return result(syscall.Read(fd, p))
	}
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM,
		uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0)
	return int(n), errno
}

// send writes a prefix of a, which is not empty, followed by b.
func send(fd int, a, b []byte) (int, syscall.Errno) {
	switch {
	case race.Enabled:
		return result(syscall.Write(fd, a))
	case len(b) > 0 || len(a) > maxRawWrite:
		return sendPair(fd, a, b)
	}
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO,
		uintptr(fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

func sendPair(fd int, a, b []byte) (int, syscall.Errno) {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(a)}, {Base: unsafe.SliceData(b)}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	msg := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := syscall.Syscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&msg)), unix.MSG_NOSIGNAL)
	return int(n), errno
}

// accept takes a waiting connection and stores its peer's address.
func accept(fd uintptr, peer *unix.RawSockaddrInet6) (int, syscall.Errno) {
	size := uint32(unsafe.Sizeof(*peer))
	n, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, fd, uintptr(unsafe.Pointer(peer)),
		uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	return int(n), errno
}

// localAddress stores the socket's own address.
func localAddress(fd int, local *unix.RawSockaddrInet6) syscall.Errno {
	size := uint32(unsafe.Sizeof(*local))
	_, _, errno := syscall.RawSyscall(unix.SYS_GETSOCKNAME,
		uintptr(fd), uintptr(unsafe.Pointer(local)), uintptr(unsafe.Pointer(&size)))
	return errno
}
