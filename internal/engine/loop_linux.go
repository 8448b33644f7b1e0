package engine

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// batchSize bounds the events fetched at once. The rest wait in the kernel.
const batchSize = 256

const readEvents = unix.EPOLLIN | unix.EPOLLPRI | unix.EPOLLRDHUP | unix.EPOLLET

// A loop is an edge-triggered epoll set, a queue of the connections in it that
// are ready, and the workers that serve them (see worker_linux.go).
type loop struct {
	set   int
	seats [2]seat
	pulse *pulse

	mu        sync.Mutex
	slots     []slot   // one for each connection of the most ever open at once
	free      []uint32 // indexes of empty slots
	queue     taskQueue
	armed     *seat       // the seat that the next event wakes; nil if none
	spare     bool        // a worker is on its way to the queue
	serving   int         // workers that are in a session
	allowance int         // events that may yet be fetched without a visit to Go's poller
	sleepers  []chan bool // each is sent true to work, false to exit
	retired   bool        // close when empty
	closed    bool
}

// A slot maps an event to its connection. An event may be fetched just before
// its connection closes, so it also carries the slot's generation.
type slot struct {
	conn       *loopConn
	generation uint32
}

func newLoop(p *pulse) (*loop, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	l := &loop{set: set, pulse: p}
	for i := range l.seats {
		if err := l.seats[i].open(l, &l.seats[1-i]); err != nil {
			l.closeDescriptors()
			return nil, err
		}
	}
	return l, nil
}

func (l *loop) add(c *loopConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.free); n > 0 {
		c.slot, l.free = l.free[n-1], l.free[:n-1]
	} else {
		c.slot = uint32(len(l.slots))
		l.slots = append(l.slots, slot{})
	}
	l.slots[c.slot].conn = c
	c.generation = l.slots[c.slot].generation
}

// control changes what the set reports for c, which must not have been removed.
func (l *loop) control(op int, c *loopConn, events uint32) error {
	event := unix.EpollEvent{Events: events, Fd: int32(c.slot), Pad: int32(c.generation)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(l.set, op, c.fd, &event))
}

func (l *loop) remove(c *loopConn) {
	// Closing alone would leave the socket in the set while a duplicate is
	// open. This fails only for a connection that was never started.
	_ = l.control(unix.EPOLL_CTL_DEL, c, 0)
	l.mu.Lock()
	l.slots[c.slot] = slot{generation: c.generation + 1}
	l.free = append(l.free, c.slot)
	l.unlockAndCloseIfDone()
}

func (l *loop) retire() {
	l.mu.Lock()
	l.retired = true
	l.unlockAndCloseIfDone()
}

func (l *loop) unlockAndCloseIfDone() {
	done := l.retired && !l.closed && len(l.free) == len(l.slots)
	if done {
		l.closed = true
		l.dismissSleepers()
	}
	l.mu.Unlock()
	if done {
		l.closeDescriptors()
	}
}

func (l *loop) closeDescriptors() {
	// Closing a seat waits for its worker, so none is left using the set.
	for i := range l.seats {
		l.seats[i].close()
	}
	_ = unix.Close(l.set)
}

// dispatch passes events to their connections and queues those that were
// parked. It appends to hangups the calls to make once l.mu is released.
func (l *loop) dispatch(events []unix.EpollEvent, hangups []hangup) []hangup {
	for _, event := range events {
		s := l.slots[uint32(event.Fd)]
		if s.conn == nil || s.generation != uint32(event.Pad) {
			continue
		}
		const broken = unix.EPOLLHUP | unix.EPOLLERR
		var flags uint32
		if event.Events&unix.EPOLLIN != 0 {
			flags |= readable
		}
		if event.Events&(unix.EPOLLOUT|broken) != 0 {
			flags |= writable
		}
		if event.Events&(unix.EPOLLRDHUP|unix.EPOLLPRI|broken) != 0 {
			flags |= readable | readToEnd
		}
		if s.conn.raise(flags) {
			l.queue.push(task{conn: s.conn})
		}
		if event.Events&(unix.EPOLLRDHUP|broken) != 0 {
			hangups = append(hangups, hangup{s.conn.session, event.Events&broken != 0})
		}
	}
	return hangups
}

type hangup struct {
	session Session
	broken  bool
}

// push queues a task from outside the loop.
func (l *loop) push(t task) {
	l.mu.Lock()
	l.queue.push(t)
	l.summon()
	l.mu.Unlock()
}
