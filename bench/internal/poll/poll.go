//go:build linux

// Package poll is level-triggered epoll over blocking sockets, for the programs
// here that must cost less than whatever they measure.
package poll

import (
	"errors"
	"fmt"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Set is the descriptors that one goroutine waits for. It lasts until the process exits.
type Set struct {
	fd     int
	events [512]unix.EpollEvent
}

// New returns an empty Set.
func New() (*Set, error) {
	fd, err := unix.EpollCreate1(0)
	return &Set{fd: fd}, err
}

// Watch adds fd, until it is closed.
func (s *Set) Watch(fd int) error {
	return unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// Listen returns a watched socket that listens on an IPv4 address.
func (s *Set) Listen(addr string) (int, error) {
	ap, err := netip.ParseAddrPort(addr)
	if err != nil {
		return 0, err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: ap.Addr().As4(), Port: int(ap.Port())}); err != nil {
		return 0, err
	}
	// Accepted sockets inherit the option.
	return fd, errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), unix.Listen(fd, unix.SOMAXCONN), s.Watch(fd))
}

// Wait returns what is readable within a time, which may be nothing. It keeps its
// thread from Go's scheduler, which is cheap but suits only short waits.
func (s *Set) Wait(d time.Duration) ([]unix.EpollEvent, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(s.fd), uintptr(unsafe.Pointer(&s.events)), uintptr(len(s.events)), uintptr(d.Milliseconds()), 0, 0)
	if errno != 0 {
		return nil, unlessInterrupted(errno)
	}
	return s.events[:n], nil
}

// Sleep is Wait for as long as it takes.
func (s *Set) Sleep() ([]unix.EpollEvent, error) {
	n, err := unix.EpollWait(s.fd, s.events[:], -1)
	return s.events[:max(n, 0)], unlessInterrupted(err)
}

// Next is Wait while there is work, and Sleep once there has been none for a while.
func (s *Set) Next() ([]unix.EpollEvent, error) {
	// Go's scheduler cuts a wait short every 10 ms, so one that is empty means little.
	for range 10 {
		if events, err := s.Wait(50 * time.Millisecond); len(events) > 0 || err != nil {
			return events, err
		}
	}
	return s.Sleep()
}

func unlessInterrupted(err error) error {
	if errors.Is(err, unix.EINTR) {
		return nil
	}
	return err
}

// Receive reads from a readable socket. Its end is an error.
func Receive(fd int, buf []byte) ([]byte, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)), 0, 0, 0)
	switch {
	case errno != 0:
		return nil, fmt.Errorf("receiving: %w", errno)
	case n == 0:
		return nil, errClosed
	}
	return buf[:n], nil
}

var errClosed = errors.New("the peer closed the connection")

// Send writes all of p.
func Send(fd int, p []byte) error {
	for len(p) > 0 {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			p = p[n:]
		} else if errno != unix.EINTR {
			return fmt.Errorf("sending: %w", errno)
		}
	}
	return nil
}
