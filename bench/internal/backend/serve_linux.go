package backend

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ramjet/ramjet/bench/internal/poll"
)

// service is a bare epoll loop with a timerfd, for two reasons. An idle Go
// program rounds a short sleep up to a millisecond, five times Delay. And the
// service shares a core with the load generator, so it must cost little.
type service struct {
	set             *poll.Set
	listener, timer int
	calls           []call // by due time, since all wait equally long
	armed           bool
}

type call struct {
	fd  int
	due time.Time
}

// Serve runs the service on an IPv4 address. It returns only on failure, and
// leaves its descriptors for the process's exit to close.
func Serve(addr string) error {
	s, err := listen(addr)
	if err != nil {
		return err
	}
	for {
		events, err := s.set.Sleep()
		if err != nil {
			return err
		}
		for _, e := range events {
			if err := s.handle(int(e.Fd)); err != nil {
				return err
			}
		}
		if err := s.answer(); err != nil {
			return err
		}
	}
}

func listen(addr string) (*service, error) {
	set, err := poll.New()
	if err != nil {
		return nil, err
	}
	s := &service{set: set}
	if s.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, 0); err != nil {
		return nil, err
	}
	s.listener, err = set.Listen(addr)
	return s, errors.Join(err, set.Watch(s.timer))
}

// handle deals with one readable descriptor.
func (s *service) handle(fd int) error {
	var b [8]byte
	switch fd {
	case s.listener:
		conn, _, err := unix.Accept(fd)
		if err != nil {
			return err
		}
		return s.set.Watch(conn)
	case s.timer:
		s.armed = false
		_, err := unix.Read(fd, b[:])
		return err
	}
	if n, _ := unix.Read(fd, b[:1]); n == 1 {
		s.calls = append(s.calls, call{fd, time.Now().Add(Delay)})
		return nil
	}
	// The descriptor's next owner must not get this one's answer.
	s.calls = slices.DeleteFunc(s.calls, func(c call) bool { return c.fd == fd })
	return unix.Close(fd)
}

// answer replies to the calls that are due and sets the timer for the next.
func (s *service) answer() error {
	for ; len(s.calls) > 0; s.calls = s.calls[1:] {
		wait := time.Until(s.calls[0].due)
		if wait <= 0 {
			_, _ = unix.Write(s.calls[0].fd, []byte{0}) // a lost caller shows at the next read
			continue
		}
		if s.armed {
			return nil
		}
		s.armed = true
		return unix.TimerfdSettime(s.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil)
	}
	return nil
}
