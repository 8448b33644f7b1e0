package engine

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A seat is where a worker waits for the loop's events: a small epoll
// descriptor that holds only the loop's set, one-shot, and is itself watched by
// Go's poller. Waiting there ties up no thread, and batches pass through
// Go's poller, so the sockets that handlers wait on get their turn.
//
// There are two so that a woken worker can leave the watch to the other seat
// with one system call, without waking anybody.
type seat struct {
	loop  *loop
	other *seat
	fd    int
	file  *os.File
	raw   syscall.RawConn
	poll  func(uintptr) bool // s.step, bound once

	// Guarded by loop.mu.
	taken  bool
	parked bool // Go's poller will now notice the seat firing

	// Owned by the worker that has taken the seat.
	events  [batchSize]unix.EpollEvent
	hangups []hangup
}

func (s *seat) open(l *loop, other *seat) error {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	// os.NewFile hands only a non-blocking descriptor to Go's poller.
	err = unix.SetNonblock(fd, true)
	s.loop, s.other, s.fd, s.poll = l, other, fd, s.step
	s.file = os.NewFile(uintptr(fd), "epoll")
	if err == nil {
		err = s.file.SetDeadline(time.Time{}) // fails if the poller refused it
	}
	if err == nil {
		err = unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, l.set, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	}
	if err == nil {
		s.raw, err = s.file.SyscallConn()
	}
	if err != nil {
		return fmt.Errorf("nesting epoll descriptors: %w", err)
	}
	return nil
}

func (s *seat) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

// sit waits for a batch of events and dispatches it. loop.mu is held on entry
// and on return.
func (s *seat) sit() {
	s.taken = true
	found := s.glance()
	s.loop.mu.Unlock()
	if !found {
		_ = s.raw.Read(s.poll) // fails only once the loop has closed
	}
	for i, h := range s.hangups {
		h.session.Hangup(h.broken)
		s.hangups[i] = hangup{}
	}
	s.hangups = s.hangups[:0]
	s.loop.mu.Lock()
	s.taken = false
}

// glance fetches events without going through Go's poller, which costs three more
// system calls. It does so only while no handler is waiting for that poller, and
// only until the batches since the last visit add up to a full one. loop.mu is held.
func (s *seat) glance() (found bool) {
	l := s.loop
	if l.allowance == 0 || l.serving > 0 {
		return false
	}
	n := epollPoll(l.set, s.events[:l.allowance])
	if l.allowance -= n; n == 0 {
		l.allowance = 0
	}
	s.hangups = l.dispatch(s.events[:n], s.hangups)
	return n > 0
}

// step is called by Go's poller once before the worker parks and again each
// time it is woken, until it returns true.
func (s *seat) step(uintptr) bool {
	l := s.loop
	if !s.parked {
		// The poller forgets what fired before this call, so a seat is armed
		// no earlier. If events are waiting already, it fires at once.
		l.mu.Lock()
		s.parked = true
		if l.armed == nil {
			l.arm(s)
		}
		l.mu.Unlock()
		return false
	}
	if epollPoll(s.fd, s.events[:1]) == 0 {
		return false // nothing fired, so the seat is as it was
	}
	l.pulse.touch()
	n := epollPoll(l.set, s.events[:])

	l.mu.Lock()
	s.parked, l.armed, l.allowance = false, nil, 0
	if n > 1 { // a lone connection has nothing more to say until it is answered
		l.allowance = batchSize - n
	}
	if s.other.parked {
		l.arm(s.other)
	}
	s.hangups = l.dispatch(s.events[:n], s.hangups)
	l.mu.Unlock()
	return true
}

// arm makes s the seat that the next event wakes. l.mu is held.
func (l *loop) arm(s *seat) {
	if l.closed {
		return
	}
	l.armed = s
	// Both descriptors are open and the entry exists, so this cannot fail.
	_ = unix.EpollCtl(s.fd, unix.EPOLL_CTL_MOD, l.set, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
}
