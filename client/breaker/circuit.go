package breaker

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/sony/gobreaker/v2"
)

// Verdicts, in the form that gobreaker takes them. nil is success.
var (
	errFailed  = errors.New("failed")
	errIgnored = errors.New("ignored")
)

// buckets is the number of steps in which the window slides.
const buckets = 10

// A circuit is one origin's state.
type circuit struct {
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]

	// spell counts the times that the circuit has left or regained the closed state.
	spell atomic.Uint32

	underWay atomic.Int64 // requests other than probes
	patience atomic.Int64 // a time.Duration, for a probe
}

func isClosed(spell uint32) bool { return spell%2 == 0 }

func (t *Transport) newCircuit(origin string) *circuit {
	c, cfg := new(circuit), &t.cfg
	c.breaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Name: origin, MaxRequests: uint32(cfg.Probes), Timeout: cfg.OpenFor,
		Interval: cfg.Window, BucketPeriod: cfg.Window / buckets,
		IsExcluded: func(verdict error) bool { return verdict == errIgnored }, //nolint:errorlint // it is never wrapped
		ReadyToTrip: func(n gobreaker.Counts) bool {
			failed := float64(n.TotalFailures)
			ended := failed + float64(n.TotalSuccesses)
			return ended >= float64(cfg.MinRequests) && failed >= cfg.FailureRatio*ended &&
				failed >= cfg.FailureRatio/10*(ended+float64(c.underWay.Load()))
		},
		OnStateChange: func(origin string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed || to == gobreaker.StateClosed {
				c.spell.Add(1)
			}
			level := slog.LevelDebug
			if to == gobreaker.StateOpen {
				t.opened.Add(1)
				level = slog.LevelWarn
			}
			if cfg.Logger != nil {
				cfg.Logger.Log(context.Background(), level, "breaker: the circuit is "+to.String(), "origin", origin)
			}
		},
	})
	return c
}

// record counts a request that began in a closed spell, unless that is over. Requests
// are counted as they end: gobreaker would count them as they begin, and so lose
// every failure that takes longer than the window.
func (c *circuit) record(spell uint32, verdict error) {
	if verdict == errIgnored || c.spell.Load() != spell { //nolint:errorlint // it is never wrapped
		return
	}
	if report, err := c.breaker.Allow(); err == nil {
		report(verdict)
	}
}
