package client

import (
	"testing"
	"time"
)

// The pool's tests show what each does, with smaller values.
func TestDefaultBoundsOfThePool(t *testing.T) {
	c := new(Config).forTransport()
	if c.MaxConns != 0 || c.MaxIdleConns != 256 || c.IdleTimeout != 90*time.Second || c.ConnectTimeout != 30*time.Second ||
		c.HTTP2.SendPingTimeout != 30*time.Second || c.HTTP2.PingTimeout != 15*time.Second {
		t.Errorf("got %+v", c)
	}
}
