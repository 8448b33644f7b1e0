//go:build linux

package drive

import (
	"cmp"
	"net"
	"sync"
	"time"
)

// openWebSockets makes many handshakes at a time, which spares the wait for each.
func openWebSockets(cfg Config) ([]net.Conn, error) {
	conns, errs := make([]net.Conn, cfg.Conns), make([]error, 100)
	var openers sync.WaitGroup
	for first := range errs {
		openers.Go(func() {
			for i := first; i < len(conns) && errs[first] == nil; i += len(errs) {
				conns[i], errs[first] = OpenWebSocket(cfg.Addr)
			}
		})
	}
	openers.Wait()
	return conns, cmp.Or(errs...)
}

// webSocket takes one into the loop, and answers its pings.
func (lp *loop) webSocket(conn net.Conn, onFrame func(l *link, first byte, payload []byte) error) (*link, error) {
	l, err := lp.adopt(conn)
	if err != nil {
		return nil, err
	}
	l.take = func(in []byte) (_ []byte, err error) {
		for err == nil {
			first, payload, rest, ok := cutFrame(in)
			if !ok {
				break
			}
			if in = rest; first == pingFrame {
				err = l.send(clientFrame(pongFrame, payload))
			} else {
				err = onFrame(l, first, payload)
			}
		}
		return in, err
	}
	return l, nil
}

func echo(cfg Config) (Result, error) {
	lp, err := newLoop()
	if err != nil {
		return Result{}, err
	}
	conns, err := openWebSockets(cfg)
	if err != nil {
		return Result{}, err
	}
	m := newMessage(cfg.Size)
	var echoes int64
	for i, conn := range conns {
		serial := uint64(i) << 32
		l, err := lp.webSocket(conn, func(l *link, first byte, payload []byte) error {
			if err := m.check(first, payload, serial); err != nil {
				return err
			}
			echoes++
			serial++
			return l.send(m.numbered(serial))
		})
		if err == nil {
			err = l.send(m.numbered(serial))
		}
		if err != nil {
			return Result{}, err
		}
	}
	// The first echoes were made, and their buffers grown, before the clock starts.
	if err := lp.until(func() bool { return echoes >= 2*int64(cfg.Conns) }); err != nil {
		return Result{}, err
	}
	return cfg.timed(func() (int64, error) {
		echoes = 0
		err := lp.until(after(cfg.Duration))
		return echoes, err
	})
}

// broadcast counts deliveries. The next message is sent when all have the last, so no
// server gains by writing several at once.
func broadcast(cfg Config) (Result, error) {
	lp, err := newLoop()
	if err != nil {
		return Result{}, err
	}
	conns, err := openWebSockets(cfg)
	if err != nil {
		return Result{}, err
	}
	m := newMessage(cfg.Size)
	var (
		sender    *link
		sent, got int64
	)
	for _, conn := range conns {
		var next uint64
		sender, err = lp.webSocket(conn, func(_ *link, first byte, payload []byte) error {
			got++
			next++
			return m.check(first, payload, next)
		})
		if err != nil {
			return Result{}, err
		}
	}
	// A server adds a member after it has answered it. One that missed a message would void the run.
	time.Sleep(100 * time.Millisecond)
	deliver := func() error {
		sent++
		if err := sender.send(m.numbered(uint64(sent))); err != nil {
			return err
		}
		return lp.until(func() bool { return got >= sent*int64(cfg.Conns) })
	}
	if err := deliver(); err != nil {
		return Result{}, err
	}
	return cfg.timed(func() (n int64, err error) {
		for over := after(cfg.Duration); err == nil && !over(); n += int64(cfg.Conns) {
			err = deliver()
		}
		return n, err
	})
}
