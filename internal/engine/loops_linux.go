package engine

import (
	"net"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Loops is the event-loop engine: one loop for each of GOMAXPROCS.
type Loops struct {
	loops []*loop
	next  atomic.Uint32
	pulse pulse
}

// NewLoops starts the engine. Each loop takes three descriptors.
func NewLoops() (*Loops, error) {
	e := &Loops{}
	e.pulse.onQuiet = e.dismissSleepers
	for range runtime.GOMAXPROCS(0) {
		l, err := newLoop(&e.pulse)
		if err != nil {
			e.Close()
			return nil, err
		}
		e.loops = append(e.loops, l)
	}
	for _, l := range e.loops {
		l.mu.Lock()
		l.summon()
		l.mu.Unlock()
	}
	return e, nil
}

// Adopt moves c to a loop, after which c itself must not be used. It reports
// false, with c untouched, when descriptors have run out or c is anything but a
// plain socket: a wrapper's own Read and Write must not be bypassed.
func (e *Loops) Adopt(c net.Conn) (Conn, bool) {
	if c, ok := c.(*loopConn); ok {
		return c, true
	}
	raw := plainSocket(c)
	if raw == nil {
		return nil, false
	}
	var fd int
	var dupErr error
	err := raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err != nil || dupErr != nil {
		return nil, false
	}
	adopted := e.newConn(fd, c.LocalAddr(), c.RemoteAddr())
	if _, ok := c.(*net.UnixConn); ok {
		// Reads stop at message and credential boundaries.
		adopted.state.Or(readToEnd)
	}
	_ = c.Close() // the socket lives on in the duplicate
	return adopted, true
}

func (e *Loops) newConn(fd int, local, remote net.Addr) *loopConn {
	c := &loopConn{fd: fd, local: local, remote: remote}
	c.loop = e.loops[e.next.Add(1)%uint32(len(e.loops))]
	c.state.Store(writable)
	c.loop.add(c)
	return c
}

// Close ends each loop as soon as its last connection has closed. No
// connection may be added afterwards.
func (e *Loops) Close() {
	for _, l := range e.loops {
		l.retire()
	}
}

func (e *Loops) dismissSleepers() {
	for _, l := range e.loops {
		l.mu.Lock()
		l.dismissSleepers()
		l.mu.Unlock()
	}
}
