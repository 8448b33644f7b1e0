package wire

import (
	"net"
	"time"
)

// TLSRecordSize is the most that a TLS record holds.
const TLSRecordSize = 16 << 10

// WriteSteadily writes p, and fails if no progress is made for timeout, if that is
// positive. Progress is seen a record at a time: TLS cannot go on after a time-out.
func WriteSteadily(c net.Conn, p []byte, timeout time.Duration) error {
	for len(p) > 0 {
		n := len(p)
		if timeout > 0 {
			n = min(n, TLSRecordSize)
			_ = c.SetWriteDeadline(time.Now().Add(timeout)) // on a closed connection, the write fails
		}
		if _, err := c.Write(p[:n]); err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}
