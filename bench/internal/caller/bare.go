//go:build linux

package caller

import (
	"bytes"
	"fmt"
	"net"
	"net/url"
	"syscall"

	"github.com/ramjet/ramjet/bench/internal/app"
)

func init() { Clients["bare"] = bare }

// bare is the ceiling: a connection for each caller, a canned request, one write,
// one read and no parsing. It would not notice that a server had closed.
func bare(cfg Config) (func() call, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, err
	}
	request := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", u.Path, u.Host)
	return func() call {
		var raw syscall.RawConn
		conn, err := net.Dial("tcp", u.Host)
		if err == nil {
			raw, err = conn.(*net.TCPConn).SyscallConn()
		}
		if err != nil {
			return func() error { return err }
		}
		reply, size, sent := make([]byte, 4096), 0, false
		step := func(fd uintptr) bool {
			if !sent {
				sent = true
				_, err = syscall.Write(int(fd), request)
				return err != nil
			}
			size, err = syscall.Read(int(fd), reply)
			return err != syscall.EAGAIN //nolint:errorlint // package syscall wraps nothing
		}
		return func() error {
			if sent = false; raw.Read(step) != nil || err != nil || !bytes.HasSuffix(reply[:size], []byte(app.Hello)) {
				return fmt.Errorf("got %d bytes, and %v", size, err)
			}
			return nil
		}
	}, nil
}
