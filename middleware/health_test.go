package middleware_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

func TestReadinessFollowsItsChecks(t *testing.T) {
	bounded := func(ctx context.Context) error {
		if _, ok := ctx.Deadline(); !ok {
			return errors.New("no deadline")
		}
		return nil
	}
	r := ramjet.NewRouter()
	r.GET("/ready", middleware.Readiness(bounded))
	r.GET("/unready", middleware.Readiness(bounded, func(context.Context) error { return errors.New("the database is down") }))
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		c.Check(
			st.Call{Send: "GET /ready", Status: 200, WantHeader: lines("Cache-Control: no-store")},
			st.Call{Send: "GET /unready", Status: 503, Want: "not ready\n", WantHeader: lines("Cache-Control: no-store")},
		)
		c.Log.Await(t, "the database is down")
	})
}

func TestDrainingServerIsLiveButNotReady(t *testing.T) {
	st.Run(t, st.WithH2(st.Engines()), func(t *testing.T, m st.Mode) {
		gate := st.NewGate(t)
		r := routerWith(func(next ramjet.Handler) ramjet.Handler {
			return func(c *ramjet.Context) error {
				gate.Hold()
				<-ramjet.Draining(c.Context())
				return next(c)
			}
		})
		r.GET("/live", middleware.Liveness())
		r.GET("/ready", middleware.Readiness())
		c := st.Start(t, m, r).Caller()
		var probes sync.WaitGroup
		probes.Go(func() { c.Do(st.Call{Send: "GET /live", Status: 200, Want: "ok\n"}) })
		probes.Go(func() { c.Do(st.Call{Send: "GET /ready", Status: 503, Want: "shutting down\n"}) })
		gate.Await(2)
		gate.Open()
		c.Go(func() error { return c.Shutdown(t.Context()) })
		probes.Wait()
	})
}
