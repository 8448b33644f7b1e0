package engine

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestLeavingAPortKeepsTheQueueAndAdmitsNobody(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(addr, func(t *testing.T) {
			t.Parallel()
			socket, err := (&net.ListenConfig{Control: ReusePort}).Listen(t.Context(), "tcp", addr)
			if err != nil && addr[0] == '[' {
				t.Skip(err)
			} else if err != nil {
				t.Fatal(err)
			}
			defer socket.Close()
			ln, leave := Handover(socket, socket)
			queued, err := net.Dial("tcp", ln.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer queued.Close()
			leave() // which gives up, since nobody accepts

			late, err := net.DialTimeout("tcp", ln.Addr().String(), 100*time.Millisecond)
			if err == nil {
				_ = late.Close()
			}
			if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
				t.Errorf("connecting afterwards: got %v, want a time-out", err)
			}

			c, err := ln.Accept()
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			_ = c.SetDeadline(time.Now().Add(15 * time.Second))
			_, _ = io.WriteString(queued, "x")
			if _, err := c.Read(make([]byte, 1)); err != nil {
				t.Errorf("reading the queued connection: %v", err)
			}
		})
	}
}
