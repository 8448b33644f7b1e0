package client_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestPoolCloseIdleConnectionsSparesBusyOnes(t *testing.T) {
	poolRun(t, poolModes(), client.Config{}, func(t *testing.T, c *poolClient, s *servertest.Server, gate *servertest.Gate) {
		busy := c.get(s.URL("/half"))
		busy.head()
		c.get(s.URL("/")).want(200, "ok")
		c.CloseIdleConnections()
		c.awaitOpen(1)
		c.get(s.URL("/")).want(200, "ok")
		c.wantDials(3)
		gate.Open()
		busy.want(200, "ok")
	})
}

func TestPoolCloseEndsRequestsInEveryState(t *testing.T) {
	poolRun(t, poolModes(), client.Config{MaxConnsPerHost: 5}, func(t *testing.T, c *poolClient, s *servertest.Server, gate *servertest.Gate) {
		idle := servertest.Start(t, s.Mode, poolSite(nil))
		c.get(idle.URL("/")).want(200, "ok")
		stuck, _ := poolPipe(t)
		unread, reading := c.get(s.URL("/half")), c.get(s.URL("/half"))
		calls := []*poolCall{
			unread,
			c.get(s.URL("/hold")),
			c.post(s.URL("/hold"), stuck),
			c.post(s.URL("/hold"), strings.NewReader(strings.Repeat(poolNoise(), 4))),
			c.get("https://" + servertest.Listen(t).Addr().String()), // in its handshake
		}
		unread.head()
		read, resp := make(chan error, 1), reading.head()
		go func() {
			_, err := io.Copy(io.Discard, resp)
			read <- err
		}()
		gate.Await(5)
		calls = append(calls, c.get(s.URL("/"))) // waiting for a connection
		_ = c.getBriefly(s.URL("/")).wantUnsent(client.PhaseWait, nil)

		c.closeAndCheck()
		for _, call := range append(calls, c.get(s.URL("/"))) {
			_ = call.wantError("", client.ErrClosed)
		}
		for _, err := range []error{servertest.Receive(t, read, "Read to return"), c.warmup(s.URL("/"), 1)} {
			if !errors.Is(err, client.ErrClosed) {
				t.Errorf("got %v, want ErrClosed", err)
			}
		}
	})
}

func TestPoolCloseEndsADial(t *testing.T) {
	d := poolNewSlowDialer()
	c := poolNew(t, servertest.Mode{}, client.Config{DialContext: d.dial})
	call := c.get("http://" + servertest.Listen(t).Addr().String())
	servertest.Receive(t, d.began, "a dial")
	c.closeAndCheck()
	_ = call.wantUnsent("", client.ErrClosed)
}

func TestPoolCloseEndsAnUploadThatHasItsResponse(t *testing.T) {
	poolRun(t, servertest.H2(poolHTTP1Modes()), client.Config{}, func(t *testing.T, c *poolClient, s *servertest.Server, _ *servertest.Gate) {
		stuck, _ := poolPipe(t)
		call := c.post(s.URL("/half"), stuck)
		call.head()
		c.closeAndCheck()
		_ = call.wantError(client.PhaseBody, client.ErrClosed)
	})
}
