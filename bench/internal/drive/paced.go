//go:build linux

package drive

import (
	"bytes"
	"fmt"
	"time"
)

// paced is an open loop: each request is due at a fixed time, and its latency counts from then,
// even if all connections are busy. It spins, since a sleep would be coarser than what it measures.
func paced(cfg Config) (Result, error) {
	lp, err := newLoop()
	if err != nil {
		return Result{}, err
	}
	type caller struct {
		*link
		due time.Time
	}
	total := int(cfg.Duration.Seconds() * float64(cfg.Rate))
	times := make([]time.Duration, 0, max(total, cfg.Conns))
	idle := make(chan *caller, cfg.Conns)
	request := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", cfg.Path, cfg.Addr)
	for range cfg.Conns {
		c := new(caller)
		if c.link, err = lp.connect(cfg.Addr); err != nil {
			return Result{}, err
		}
		c.take = func(in []byte) ([]byte, error) {
			head, body, found := bytes.Cut(in, []byte("\r\n\r\n"))
			if !found || len(body) < len(cfg.Body) {
				return in, nil
			}
			if !bytes.HasPrefix(head, []byte("HTTP/1.1 200 ")) || string(body) != cfg.Body || len(idle) == cap(idle) {
				return nil, fmt.Errorf("wrong reply: %q", in)
			}
			times = append(times, time.Since(c.due))
			idle <- c
			return nil, nil
		}
		// This one is not counted: it has the server accept the connection.
		if err := c.send(request); err != nil {
			return Result{}, err
		}
	}
	if err := lp.until(func() bool { return len(idle) == cfg.Conns }); err != nil {
		return Result{}, err
	}
	times = times[:0]
	r, err := cfg.timed(func() (_ int64, err error) {
		due, interval := time.Now(), time.Second/time.Duration(cfg.Rate)
		for sent := 0; err == nil && len(times) < total; {
			for ; err == nil && sent < total && len(idle) > 0 && time.Since(due) >= 0; sent++ {
				c := <-idle
				c.due, due = due, due.Add(interval)
				err = c.send(request)
			}
			if err == nil {
				err = lp.turn(0)
			}
		}
		return int64(len(times)), err
	})
	r.setPercentiles(times)
	return r, err
}
