package engine

import (
	"io"
	"math"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxSendfile bounds one sendfile call, between which deadlines are checked.
const maxSendfile = 4 << 20

func (c *loopConn) Read(p []byte) (int, error) {
	// The commonest second read of a turn needs neither lock nor system call.
	if c.idle && c.state.Load()&wakesReader == 0 {
		return 0, ErrIdle
	}
	c.readMu.Lock()
	defer c.readMu.Unlock()
	for {
		state := c.state.Load()
		switch {
		case state&closed != 0:
			return 0, c.opError("read", net.ErrClosed)
		case state&readExpired != 0 && (!c.idle || state&readable == 0):
			// An idle connection whose input is here is served, however late
			// a worker has come to it.
			return 0, c.opError("read", os.ErrDeadlineExceeded)
		case len(p) == 0:
			return 0, nil
		case state&readable == 0 && c.idle:
			return 0, ErrIdle
		case state&readable == 0:
			c.wait(&c.in, readerWaits, wakesReader)
			continue
		}

		// Cleared first, so that an edge during the call is not lost.
		state = c.state.And(^readable)
		n, errno := receive(c.fd, p)
		if errno == unix.EAGAIN {
			continue
		}
		if errno != 0 || n == 0 || n == len(p) || state&readToEnd != 0 {
			c.state.Or(readable)
		}
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			return 0, c.opError("read", os.NewSyscallError("read", errno))
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (c *loopConn) AwaitInput() {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	c.wait(&c.in, readerWaits, wakesReader)
}

func (c *loopConn) Write(p []byte) (int, error) { return c.write(p, nil) }

func (c *loopConn) WritePair(a, b []byte) error {
	_, err := c.write(a, b)
	return err
}

func (c *loopConn) write(a, b []byte) (written int, err error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	for {
		if c.state.Load()&(closed|writeExpired) != 0 {
			return written, c.writeRefusal()
		}
		if len(a) == 0 {
			if a, b = b, nil; len(a) == 0 {
				return written, nil
			}
		}
		n, errno := send(c.fd, a, b)
		if errno != 0 {
			if err := c.retryWrite("write", errno); err != nil {
				return written, err
			}
			continue
		}
		written += n
		if n == len(a)+len(b) {
			return written, nil
		}
		if n > len(a) {
			a, b = b[n-len(a):], nil
		} else {
			a = a[n:]
		}
	}
}

func (c *loopConn) writeRefusal() error {
	if c.state.Load()&closed != 0 {
		return c.opError("write", net.ErrClosed)
	}
	return c.opError("write", os.ErrDeadlineExceeded)
}

// retryWrite returns nil when a call that failed with errno is worth making
// again. c.writeMu is held.
func (c *loopConn) retryWrite(call string, errno syscall.Errno) error {
	switch {
	case errno == unix.EINTR:
		return nil
	case errno != unix.EAGAIN:
		return c.opError("write", os.NewSyscallError(call, errno))
	case c.state.And(^writable)&writable != 0:
		// The flag may stand for an edge that came after the call. Only a
		// failure with the flag clear proves that another edge will come.
		return nil
	case !c.wantsWrite:
		// Most connections never fill their buffer, and are spared the events.
		if err := c.loop.control(unix.EPOLL_CTL_MOD, c, readEvents|unix.EPOLLOUT); err != nil {
			return c.opError("write", err)
		}
		c.wantsWrite = true
	}
	c.wait(&c.out, writerWaits, wakesWriter)
	c.state.And(^writable)
	return nil
}

func (c *loopConn) CloseWrite() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.state.Load()&closed != 0 {
		return c.opError("close", net.ErrClosed)
	}
	if err := unix.Shutdown(c.fd, unix.SHUT_WR); err != nil {
		return c.opError("close", os.NewSyscallError("shutdown", err))
	}
	return nil
}

func (c *loopConn) ReadFrom(r io.Reader) (written int64, err error) {
	limited, ok := r.(*io.LimitedReader)
	if !ok {
		limited = &io.LimitedReader{R: r, N: math.MaxInt64}
	}
	handled := false
	if file, ok := limited.R.(syscall.Conn); ok {
		if raw, rawErr := file.SyscallConn(); rawErr == nil {
			// If the file is closed, the copy below says so.
			_ = raw.Control(func(fd uintptr) { written, handled, err = c.sendfile(int(fd), limited.N) })
			limited.N -= written
		}
	}
	if handled {
		return written, err
	}
	return io.Copy(writerOnly{c}, limited)
}

// sendfile sends up to limit bytes from the file's current offset. It is not
// handled if the file is of a kind that sendfile refuses.
func (c *loopConn) sendfile(file int, limit int64) (written int64, handled bool, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(file, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0, false, nil
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	for written < limit {
		if c.state.Load()&(closed|writeExpired) != 0 {
			return written, true, c.writeRefusal()
		}
		n, errno := result(syscall.Sendfile(c.fd, file, nil, int(min(limit-written, maxSendfile))))
		switch {
		case errno == 0 && n == 0:
			return written, true, nil
		case errno == 0:
			written += int64(n)
		case written == 0 && (errno == unix.EINVAL || errno == unix.ENOSYS || errno == unix.EOPNOTSUPP):
			return 0, false, nil
		default:
			if err := c.retryWrite("sendfile", errno); err != nil {
				return written, true, err
			}
		}
	}
	return written, true, nil
}

// writerOnly hides ReadFrom from io.Copy.
type writerOnly struct{ io.Writer }
