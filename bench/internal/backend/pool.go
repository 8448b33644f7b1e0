// Package backend stands in for a database or a cache: a TCP service that
// answers each byte with a byte after a fixed delay, and its client.
package backend

import (
	"net"
	"time"
)

// Delay is how long the service holds each call.
const Delay = 200 * time.Microsecond

// Pool calls the service over reused connections. It is safe for concurrent use.
type Pool struct {
	addr string
	idle chan net.Conn
}

// NewPool returns a pool with more room than any load has connections, so
// that after the warm-up no call dials or waits for a connection.
func NewPool(addr string) *Pool {
	return &Pool{addr: addr, idle: make(chan net.Conn, 1024)}
}

// Call makes one round trip.
func (p *Pool) Call() (err error) {
	var conn net.Conn
	select {
	case conn = <-p.idle:
	default:
		if conn, err = net.Dial("tcp", p.addr); err != nil {
			return err
		}
	}
	var b [1]byte
	if _, err = conn.Write(b[:]); err == nil {
		_, err = conn.Read(b[:])
	}
	if err != nil {
		_ = conn.Close()
		return err
	}
	select {
	case p.idle <- conn:
		return nil
	default:
		return conn.Close()
	}
}

// Close closes the idle connections. No call may be in progress.
func (p *Pool) Close() {
	for len(p.idle) > 0 {
		_ = (<-p.idle).Close()
	}
}
