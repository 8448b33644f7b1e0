package engine

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// portableConn runs any net.Conn on a goroutine of its own.
type portableConn struct {
	net.Conn
	session Session
	standby atomic.Bool // a Standby call is on its way
	standBy func()      // that call, made once so that starting it allocates nothing

	// The only portable way to notice a hang-up is to read. What such a read
	// gets is kept for the next Read.
	watching chan struct{} // closed when the read ends; nil when there is none
	ahead    [1]byte
	hasAhead bool
}

// Portable puts c under the portable engine.
func Portable(c net.Conn) Conn { return &portableConn{Conn: c} }

func (c *portableConn) Start(s Session) {
	c.session = s
	c.standBy = func() {
		c.standby.Store(false)
		s.Standby()
	}
	c.Park()
}

func (c *portableConn) SetIdle(bool) {}
func (c *portableConn) AwaitInput()  {}

func (c *portableConn) Park() { go c.session.Serve() }

func (c *portableConn) Standby() {
	if c.standby.Load() || c.standby.Swap(true) {
		return
	}
	go c.standBy()
}

func (c *portableConn) Read(p []byte) (int, error) {
	if c.hasAhead && len(p) > 0 {
		p[0], c.hasAhead = c.ahead[0], false
		return 1, nil
	}
	return c.Conn.Read(p)
}

func (c *portableConn) Watch() {
	if c.watching != nil || c.hasAhead {
		return
	}
	done := make(chan struct{})
	c.watching = done
	go func() {
		defer close(done)
		n, err := c.Conn.Read(c.ahead[:])
		c.hasAhead = n == 1
		if ne, ok := errors.AsType[net.Error](err); err != nil && (!ok || !ne.Timeout()) {
			c.session.Hangup(!errors.Is(err, io.EOF))
		}
	}()
}

func (c *portableConn) Unwatch() {
	if c.watching == nil {
		return
	}
	// These fail only on a closed connection, where the read has ended too.
	_ = c.SetReadDeadline(time.Unix(1, 0))
	<-c.watching
	c.watching = nil
	_ = c.SetReadDeadline(time.Time{})
}

func (c *portableConn) WritePair(a, b []byte) error {
	pair := net.Buffers{a, b}
	if len(a) == 0 {
		pair = pair[1:]
	}
	_, err := pair.WriteTo(c.Conn)
	return err
}

func (c *portableConn) ReadFrom(r io.Reader) (int64, error) {
	if rf, ok := c.Conn.(io.ReaderFrom); ok {
		return rf.ReadFrom(r)
	}
	return io.Copy(c.Conn, r)
}

func (c *portableConn) CloseWrite() error {
	if cw, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return cw.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *portableConn) Reset() {
	outer := c.Conn
	if tc, ok := outer.(*tls.Conn); ok {
		outer = tc.NetConn() // close_notify would announce a clean end
	}
	defer outer.Close() // the best there is, if no socket can be reached
	for inner := outer; ; {
		switch layer := inner.(type) {
		case interface{ SetLinger(int) error }:
			_ = layer.SetLinger(0)
			return
		case interface{ NetConn() net.Conn }:
			inner = layer.NetConn()
		default:
			return
		}
	}
}

func (c *portableConn) Release() (net.Conn, []byte, error) {
	if c.hasAhead {
		return c.Conn, c.ahead[:], nil
	}
	return c.Conn, nil, nil
}
