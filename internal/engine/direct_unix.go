//go:build unix

package engine

import (
	"io"
	"net"
	"os"
	"syscall"
)

// maxKeptCorked bounds the buffer that a Direct keeps between requests.
const maxKeptCorked = 4 << 10

// A Direct is a socket for a client that waits on its own goroutine. It can look
// for input without waiting, and can fold that look, a request and the wait for the
// answer into one visit to Go's poller. Only Write and Close may overlap a Read.
type Direct struct {
	net.Conn
	raw  syscall.RawConn
	step func(uintptr) bool // d.try, bound once

	idle   bool
	corked bool
	out    []byte // what has been written while corked
	unsent []byte // of out, when the socket would not take it all

	p     []byte
	n     int
	errno syscall.Errno
}

// NewDirect returns nil unless c is a plain socket.
func NewDirect(c net.Conn) *Direct {
	raw := plainSocket(c)
	if raw == nil {
		return nil
	}
	d := &Direct{Conn: c, raw: raw}
	d.step = d.try
	return d
}

// SetIdle, while on, makes Read return ErrIdle in place of waiting.
func (d *Direct) SetIdle(on bool) { d.idle = on }

// Cork holds writes back for the next Read, which sends them only if no input was
// there before them. Otherwise it returns that input, and d stays Corked.
func (d *Direct) Cork() { d.corked, d.out = true, d.out[:0] }

// Corked reports whether the writes since Cork are all still unsent.
func (d *Direct) Corked() bool { return d.corked }

func (d *Direct) Write(p []byte) (int, error) {
	if d.corked {
		d.out = append(d.out, p...)
		return len(p), nil
	}
	return d.Conn.Write(p)
}

func (d *Direct) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	d.p = p
	err := d.raw.Read(d.step)
	if err == nil && d.unsent != nil {
		// If this fails the peer has gone, and may have said why before it did.
		_, _ = d.Conn.Write(d.unsent)
		d.unsent = nil
		err = d.raw.Read(d.step)
	}
	if d.p = nil; cap(d.out) > maxKeptCorked && !d.corked {
		d.out = nil
	}
	switch {
	case err != nil:
		if op, ok := err.(*net.OpError); ok { //nolint:errorlint // it is this call's own
			op.Op = "read"
		}
		return 0, err
	case d.errno == syscall.EAGAIN:
		return 0, ErrIdle
	case d.errno != 0:
		return 0, &net.OpError{Op: "read", Net: d.LocalAddr().Network(), Source: d.LocalAddr(), Addr: d.RemoteAddr(), Err: os.NewSyscallError("read", d.errno)}
	case d.n == 0:
		return 0, io.EOF
	}
	return d.n, nil
}

// try is called by Go's poller before it parks the goroutine and after each event.
// The poller is already listening at the first call, so once a read has found
// nothing, the request can be sent with no second read to follow it.
func (d *Direct) try(fd uintptr) bool {
	for d.errno = syscall.EINTR; d.errno == syscall.EINTR; {
		d.n, d.errno = receive(int(fd), d.p)
	}
	if d.errno != syscall.EAGAIN || d.idle {
		touchDirect()
		return true
	}
	if !d.corked {
		return false
	}
	d.corked = false
	n, errno := send(int(fd), d.out, nil)
	if errno != 0 {
		n = 0
	}
	if n < len(d.out) {
		d.unsent = d.out[n:]
	}
	return d.unsent != nil
}

// plainSocket returns the descriptor of c, or nil if c is a wrapper, whose own Read
// and Write must not be bypassed.
func plainSocket(c net.Conn) syscall.RawConn {
	var raw syscall.RawConn
	switch c := c.(type) {
	case *net.TCPConn:
		raw, _ = c.SyscallConn() // nil on an error
	case *net.UnixConn:
		raw, _ = c.SyscallConn()
	}
	return raw
}

func result(n int, err error) (int, syscall.Errno) {
	errno, _ := err.(syscall.Errno) //nolint:errorlint // package syscall wraps nothing
	return n, errno
}
