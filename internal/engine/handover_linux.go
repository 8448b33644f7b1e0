package engine

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// handshakeTime is how long a listener that is leaving waits for handshakes under way.
	handshakeTime = 100 * time.Millisecond

	// queueTime bounds its wait for the accept queue to empty.
	queueTime = time.Second

	// maxTTL is more than a packet has that was routed, or sent with any common default.
	maxTTL = 255
)

// Handover is for a socket with SO_REUSEPORT, which no other process has. Linux gives each such
// socket a queue of its own, and resets what is in it on a close, although another listener
// could have served it.
//
// The listener returned replaces accepter, which accepts from socket. leave keeps new connections
// out, and waits until Accept has taken the rest. For any other socket leave is nil.
func Handover(socket, accepter net.Listener) (ln net.Listener, leave func()) {
	tcp, ok := socket.(*net.TCPListener)
	if !ok {
		return accepter, nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil || !holds(raw, sharesPort) {
		return accepter, nil
	}
	l := &sharingListener{Listener: accepter, raw: raw}
	return l, l.leave
}

type sharingListener struct {
	net.Listener
	raw     syscall.RawConn
	leaving atomic.Bool
}

// leave has SYNs dropped, by demanding a TTL that they lack (RFC 5082). Handshakes under way
// still finish. A client sends its SYN again, usually after a second, and so reaches another
// listener.
//
// A socket filter would need privileges. A program that steered the SYN elsewhere would need this
// socket's place in the group, which the kernel does not tell, and would outlast the socket.
func (l *sharingListener) leave() {
	l.leaving.Store(true)
	if holds(l.raw, func(fd int) bool { return setMinTTL(fd, maxTTL) }) {
		time.Sleep(handshakeTime)
	}
	for end := time.Now().Add(queueTime); holds(l.raw, hasQueue) && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

// Accept lifts the demand from a connection that may have inherited it.
func (l *sharingListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil || !l.leaving.Load() {
		return c, err
	}
	if own, ok := c.(*loopConn); ok {
		setMinTTL(own.fd, 0)
	} else if raw := plainSocket(c); raw != nil {
		holds(raw, func(fd int) bool { return setMinTTL(fd, 0) })
	}
	return c, nil
}

// holds returns what f says of a socket, or false if that is closed.
func holds(raw syscall.RawConn, f func(fd int) bool) (ok bool) {
	return raw.Control(func(fd uintptr) { ok = f(int(fd)) }) == nil && ok
}

func sharesPort(fd int) bool {
	on, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT)
	return err == nil && on != 0
}

func setMinTTL(fd, ttl int) bool {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_MINHOPCOUNT, ttl) // an IPv4 socket refuses
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MINTTL, ttl) == nil
}

func hasQueue(fd int) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n > 0 || errors.Is(err, unix.EINTR)
}

// canHandOver is false of a Multipath TCP socket, which has no minimum TTL.
func canHandOver(fd int) bool {
	protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL) // 0 on an error
	return protocol != unix.IPPROTO_MPTCP
}
