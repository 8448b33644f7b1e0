//go:build linux

package drive

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ramjet/ramjet/bench/internal/poll"
)

// patience is how long a server may leave a generator without any answer.
const patience = 10 * time.Second

// A link is a connection in a loop.
type link struct {
	fd   int
	take func(in []byte) (rest []byte, err error) // rest is offered again, with what follows it
	rest []byte
}

func (l *link) send(p []byte) error { return poll.Send(l.fd, p) }

// A loop reads many connections on one thread, with one receive for each reply.
type loop struct {
	set   *poll.Set
	links map[int32]*link
	buf   []byte
	heard time.Time
}

func newLoop() (*loop, error) {
	set, err := poll.New()
	return &loop{set: set, links: map[int32]*link{}, buf: make([]byte, 64<<10)}, err
}

func dial(addr string) (net.Conn, error) { return net.DialTimeout("tcp", addr, patience) }

// adopt takes conn's socket away from Go's poller, and closes conn. The link needs its take.
func (lp *loop) adopt(conn net.Conn) (*link, error) {
	defer conn.Close()
	tcp := conn.(*net.TCPConn)
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	l := new(link)
	var dupErr error
	// A reset at the end leaves no port in TIME_WAIT, where thousands a run would use them up.
	err = errors.Join(tcp.SetLinger(0), raw.Control(func(fd uintptr) { l.fd, dupErr = unix.Dup(int(fd)) }))
	if err := errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	lp.links[int32(l.fd)], lp.heard = l, time.Now()
	return l, errors.Join(unix.SetNonblock(l.fd, false), lp.set.Watch(l.fd))
}

// connect opens a connection in the loop.
func (lp *loop) connect(addr string) (*link, error) {
	conn, err := dial(addr)
	if err != nil {
		return nil, err
	}
	return lp.adopt(conn)
}

// turn hands on what arrives within a time.
func (lp *loop) turn(wait time.Duration) error {
	events, err := lp.set.Wait(wait)
	if len(events) > 0 {
		lp.heard = time.Now()
	} else if time.Since(lp.heard) > patience {
		return errors.New("the server has stopped answering")
	}
	for _, e := range events {
		l := lp.links[e.Fd]
		in, err := poll.Receive(l.fd, lp.buf)
		if err != nil {
			return err
		}
		if len(l.rest) > 0 {
			in = append(l.rest, in...)
		}
		if in, err = l.take(in); err != nil {
			return err
		}
		l.rest = append(l.rest[:0], in...)
	}
	return err
}

// until takes turns until done says so.
func (lp *loop) until(done func() bool) error {
	for !done() {
		if err := lp.turn(5 * time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// after returns a function that reports whether d has passed since this call.
func after(d time.Duration) func() bool {
	start := time.Now()
	return func() bool { return time.Since(start) >= d }
}
