package client_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// A poolSlowDialer announces each dial's context, and holds the dial until told.
type poolSlowDialer struct {
	began   chan context.Context
	proceed chan struct{}
}

func poolNewSlowDialer() poolSlowDialer {
	return poolSlowDialer{make(chan context.Context, 100), make(chan struct{}, 1)}
}

func (d poolSlowDialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	d.began <- ctx
	select {
	case <-d.proceed:
		return poolDial(ctx, network, addr)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestPoolFailedDialsReachEveryCallerAndFreeTheirPlace(t *testing.T) {
	errDown := errors.New("the network is down")
	servertest.Run(t, poolModes(), func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, poolSite(nil))
		var up atomic.Bool
		c := poolNew(t, m, client.Config{MaxConnsPerHost: 2, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if !up.Load() {
				return nil, errDown
			}
			return poolDial(ctx, network, addr)
		}})
		for _, call := range c.getMany(16, s.URL("/")) {
			_ = call.wantUnsent(client.PhaseDial, errDown)
		}
		if err := c.warmup(s.URL("/"), 2); !errors.Is(err, errDown) {
			t.Errorf("Warmup: %v", err)
		}
		c.awaitNoGoroutines()
		up.Store(true)
		poolWantAll(c.getMany(16, s.URL("/")), "ok")
	})
}

func TestPoolDialOutlivesItsCallerOnlyForAnother(t *testing.T) {
	servertest.Run(t, poolModes(), func(t *testing.T, m servertest.Mode) {
		s, d := servertest.Start(t, m, poolSite(nil)), poolNewSlowDialer()
		c := poolNew(t, m, client.Config{MaxConnsPerHost: 1, DialContext: d.dial})
		alone := c.get(s.URL("/"))
		ctx := servertest.Receive(t, d.began, "a dial")
		alone.cancel()
		_ = alone.wantUnsent(client.PhaseDial, context.Canceled)
		servertest.Receive(t, ctx.Done(), "the dial to be called off")

		first := c.get(s.URL("/"))
		servertest.Receive(t, d.began, "a dial")
		others := c.getMany(4, s.URL("/"))
		_ = c.getBriefly(s.URL("/")).wantUnsent(client.PhaseWait, context.DeadlineExceeded)
		first.cancel()
		_ = first.wantUnsent(client.PhaseDial, context.Canceled)
		close(d.proceed)
		poolWantAll(others, "ok")
		c.wantDials(1)
	})
}

func TestPoolFreedConnectionOvertakesASlowDial(t *testing.T) {
	servertest.Run(t, poolModes(), func(t *testing.T, m servertest.Mode) {
		gate, d := servertest.NewGate(t), poolNewSlowDialer()
		s := servertest.Start(t, m, poolSite(gate), h2StreamLimit(1))
		c := poolNew(t, m, client.Config{DialContext: d.dial})
		d.proceed <- struct{}{}
		first := c.get(s.URL("/hold"))
		gate.Await(1)
		second := c.get(s.URL("/"))
		for range 2 {
			servertest.Receive(t, d.began, "a dial")
		}
		gate.Open()
		first.want(200, "ok")
		second.want(200, "ok")
		c.wantDials(1)
	})
}

func TestPoolConnectTimeout(t *testing.T) {
	silent := servertest.Listen(t).Addr().String()
	for _, tt := range []struct {
		name, url string
		cfg       client.Config
		phase     client.Phase
	}{
		{"dial", "http://" + silent, client.Config{DialContext: poolNewSlowDialer().dial}, client.PhaseDial},
		{"handshake", "https://" + silent, client.Config{}, client.PhaseTLS},
		{"preface", "http://" + silent, client.Config{Protocols: poolProtocols(false, false, true)}, client.PhaseDial},
	} {
		t.Run(tt.name, func(t *testing.T) {
			servertest.Timed(t, func(t testing.TB, d time.Duration) {
				tt.cfg.ConnectTimeout = d
				c := poolNew(t, servertest.Mode{}, tt.cfg)
				_ = c.get(tt.url).wantUnsent(tt.phase, context.DeadlineExceeded)
				c.awaitOpen(0)
			})
		})
	}
}
