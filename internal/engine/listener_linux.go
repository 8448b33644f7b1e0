package engine

import (
	"encoding/binary"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketOptions are those that package net gives an accepted TCP connection.
var socketOptions = [...]struct{ level, name, value int }{
	{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
	{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
	{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 15},
	{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 15},
	{unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 9},
}

func setSocketOptions(fd int) (ok bool) {
	ok = true
	for _, o := range socketOptions {
		ok = unix.SetsockoptInt(fd, o.level, o.name, o.value) == nil && ok
	}
	return ok
}

// listener accepts straight into the loops, which saves some ten system calls
// a connection over accepting through package net and adopting the result.
// Accept is for one goroutine.
type listener struct {
	net.Listener
	loops *Loops
	file  *os.File // a duplicate: a net.Listener offers no way to wait without accepting
	raw   syscall.RawConn
	local *net.TCPAddr // nil when bound to a wildcard

	// Connections inherit the listener's options, except for those that were
	// waiting before it had them.
	hasOptions, inherited bool

	try   func(uintptr) bool // l.tryAccept, bound once
	fd    int
	errno syscall.Errno
	peer  unix.RawSockaddrInet6
}

// Listener returns a listener whose connections Adopt takes at no cost. It
// replaces ln, which must have Go's default options and no other user: closing
// ln alone would no longer stop the listening. Where that cannot be done it
// returns ln.
func (e *Loops) Listener(ln net.Listener) net.Listener {
	tcp, ok := ln.(*net.TCPListener)
	if !ok {
		return ln
	}
	file, err := tcp.File()
	if err != nil {
		return ln
	}
	l := &listener{Listener: ln, loops: e, file: file}
	l.try = l.tryAccept
	if l.raw, err = file.SyscallConn(); err == nil {
		err = l.raw.Control(func(fd uintptr) { l.hasOptions = setSocketOptions(int(fd)) })
	}
	if err != nil {
		_ = file.Close()
		return ln
	}
	if addr, ok := ln.Addr().(*net.TCPAddr); ok && !addr.IP.IsUnspecified() {
		l.local = addr
	}
	return l
}

func (l *listener) Close() error {
	_ = l.file.Close()
	return l.Listener.Close()
}

func (l *listener) Accept() (net.Conn, error) {
	if l.raw.Read(l.try) != nil {
		return nil, l.acceptError(net.ErrClosed)
	}
	if l.errno != 0 {
		return nil, l.acceptError(os.NewSyscallError("accept4", l.errno))
	}
	if !l.inherited {
		setSocketOptions(l.fd) // like package net, serve without them if need be
	}
	local := l.Addr()
	if l.local == nil {
		var raw unix.RawSockaddrInet6
		if localAddress(l.fd, &raw) == 0 {
			local = tcpAddr(&raw)
		}
	}
	return l.loops.newConn(l.fd, local, tcpAddr(&l.peer)), nil
}

func (l *listener) tryAccept(fd uintptr) bool {
	for {
		l.fd, l.errno = accept(fd, &l.peer)
		switch l.errno {
		case unix.EINTR, unix.ECONNABORTED:
		case unix.EAGAIN:
			l.inherited = l.hasOptions
			return false
		default:
			return true
		}
	}
}

func (l *listener) acceptError(err error) error {
	return &net.OpError{Op: "accept", Net: "tcp", Addr: l.Addr(), Err: err}
}

// tcpAddr converts an address of either family, in one allocation.
func tcpAddr(raw *unix.RawSockaddrInet6) *net.TCPAddr {
	a := new(struct {
		net.TCPAddr
		ip [net.IPv6len]byte
	})
	var port [2]byte
	binary.NativeEndian.PutUint16(port[:], raw.Port)
	a.Port = int(binary.BigEndian.Uint16(port[:]))
	if raw.Family == unix.AF_INET {
		// An IPv4 address lies where IPv6 has its flow label.
		a.IP = binary.NativeEndian.AppendUint32(a.ip[:0], raw.Flowinfo)
		return &a.TCPAddr
	}
	a.ip = raw.Addr
	a.IP = a.ip[:]
	if raw.Scope_id != 0 {
		a.Zone = strconv.FormatUint(uint64(raw.Scope_id), 10)
		if link, err := net.InterfaceByIndex(int(raw.Scope_id)); err == nil {
			a.Zone = link.Name
		}
	}
	return &a.TCPAddr
}
