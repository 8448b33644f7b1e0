package engine

import (
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// The flags in loopConn.state.
const (
	readable uint32 = 1 << iota // a read may find something
	writable                    // a write may find room

	// readToEnd means that a short read does not prove the socket drained. It
	// is latched by a hang-up, since data and FIN can share one edge, and by
	// urgent data, at which reads stop.
	readToEnd

	readExpired
	writeExpired
	closed
	parked     // nobody has the turn
	standingBy // a standby task is queued
	readerWaits
	writerWaits

	wakesReader = readable | readExpired | closed
	wakesWriter = writable | writeExpired | closed
)

// loopConn is a non-blocking socket in a loop. While parked it has no goroutine.
type loopConn struct {
	// With many connections each is cold when its turn comes, so all that a
	// request touches is here, in one cache line.
	state   atomic.Uint32
	idle    bool // guarded by the turn
	fd      int
	session Session
	loop    *loop

	// These are held through a whole call. Close takes them too, so that the
	// descriptor is never closed, and its number reused, under a call.
	readMu, writeMu sync.Mutex

	wantsWrite bool // the set reports room for output; guarded by writeMu
	in, out    direction

	slot, generation uint32
	local, remote    net.Addr

	timerMu sync.Mutex
	timer   *time.Timer
	timerAt instant // when timer fires; 0 if it is not running

	_ [32]byte // fills three lines, so that the allocator aligns the first
}

// A direction is what reading and writing each need in order to wait.
type direction struct {
	wake     chan struct{} // made by the first call that has to wait
	deadline instant       // 0 if none; guarded by timerMu
}

func (c *loopConn) LocalAddr() net.Addr  { return c.local }
func (c *loopConn) RemoteAddr() net.Addr { return c.remote }
func (c *loopConn) SetIdle(on bool)      { c.idle = on }

// The loop reports hang-ups whether or not they are asked for.
func (c *loopConn) Watch()   {}
func (c *loopConn) Unwatch() {}

func (c *loopConn) Start(s Session) {
	c.loop.mu.Lock() // dispatch reads the session under this lock
	c.session = s
	c.loop.mu.Unlock()

	c.readMu.Lock()
	var err error
	if c.state.Load()&closed == 0 {
		err = c.loop.control(unix.EPOLL_CTL_ADD, c, readEvents)
	}
	c.readMu.Unlock()
	if err != nil {
		_ = c.Close() // the session learns of it by reading
	}
	c.Park()
}

func (c *loopConn) Park() {
	for {
		old := c.state.Load()
		if old&wakesReader != 0 {
			c.loop.push(task{conn: c})
			return
		}
		if c.state.CompareAndSwap(old, old|parked) {
			return
		}
	}
}

func (c *loopConn) Standby() {
	if c.state.Load()&standingBy == 0 && c.state.Or(standingBy)&standingBy == 0 {
		c.loop.push(task{conn: c, standby: true})
	}
}

// raise sets flags and wakes the calls that wait for them. It reports whether
// it took the turn, in which case the caller must queue the connection.
func (c *loopConn) raise(flags uint32) bool {
	var woken uint32
	if flags&wakesReader != 0 {
		woken |= readerWaits | parked
	}
	if flags&wakesWriter != 0 {
		woken |= writerWaits
	}
	old := c.state.Load()
	for !c.state.CompareAndSwap(old, (old|flags)&^woken) {
		old = c.state.Load()
	}
	woken &= old
	if woken&readerWaits != 0 {
		c.in.wake <- struct{}{}
	}
	if woken&writerWaits != 0 {
		c.out.wake <- struct{}{}
	}
	return woken&parked != 0
}

// wait blocks until one of the flags in until is set. The direction's lock is held.
func (c *loopConn) wait(d *direction, waits, until uint32) {
	if d.wake == nil {
		d.wake = make(chan struct{}, 1)
	}
	for {
		old := c.state.Load()
		if old&until != 0 {
			return
		}
		if c.state.CompareAndSwap(old, old|waits) {
			<-d.wake
			return
		}
	}
}

// leaveLoop ends every call on c and leaves the descriptor to the caller. It
// reports false if that had been done already.
func (c *loopConn) leaveLoop() bool {
	if c.state.Or(closed)&closed != 0 {
		return false
	}
	if c.raise(closed) {
		c.loop.push(task{conn: c})
	}
	c.stopTimer()
	c.readMu.Lock()
	defer c.readMu.Unlock()
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.loop.remove(c)
	return true
}

func (c *loopConn) Close() error {
	if !c.leaveLoop() {
		return c.opError("close", net.ErrClosed)
	}
	if err := unix.Close(c.fd); err != nil {
		return c.opError("close", os.NewSyscallError("close", err))
	}
	return nil
}

func (c *loopConn) Reset() {
	if c.leaveLoop() {
		_ = unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		_ = unix.Close(c.fd)
	}
}

func (c *loopConn) Release() (net.Conn, []byte, error) {
	if !c.leaveLoop() {
		return nil, nil, c.opError("release", net.ErrClosed)
	}
	file := os.NewFile(uintptr(c.fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	return conn, nil, err
}

// opError gives err the shape that package net would.
func (c *loopConn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: c.local.Network(), Source: c.local, Addr: c.remote, Err: err}
}
