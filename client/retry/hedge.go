package retry

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// An entrant is one of the attempts that race.
type entrant struct {
	outcome
	cancel context.CancelFunc
}

// hedge makes an attempt, and others beside it while none answers. It returns the
// first outcome that is no failure, or else the last.
func (c *call) hedge(req *http.Request) outcome {
	t := c.Transport
	finished, over := make(chan *entrant), make(chan struct{})
	defer close(over)
	running := map[*entrant]bool{}
	start := func(req *http.Request) {
		ctx, cancel := context.WithCancel(req.Context())
		e := &entrant{cancel: cancel}
		running[e] = true
		// A loser outlives this call, after which the caller may change its request.
		own := req.Clone(ctx)
		own.Trailer = req.Trailer
		go func() {
			e.outcome = t.attempt(own, t.next.Guarded)
			select {
			case finished <- e:
			case <-over:
				e.abandon()
			}
		}()
	}
	start(req)
	timer := time.NewTimer(c.cfg.HedgeAfter)
	defer timer.Stop()
	var failure *entrant // kept in case nothing better comes
	for {
		select {
		case <-timer.C:
			if c.attempts > c.cfg.MaxRetries || failure != nil {
				continue
			}
			if req, ok := c.repeat(nil, 0); ok {
				c.attempts++
				c.hedges.Add(1)
				if layer.Debugging(req.Context(), c.cfg.Logger) {
					layer.Debug(c.cfg.Logger, req, "retry: hedging", slog.Int("attempts", c.attempts))
				}
				start(req)
				timer.Reset(c.cfg.HedgeAfter)
			}
		case e := <-finished:
			delete(running, e)
			c.sent = c.sent || e.err == nil || e.err.Sent
			// A hedge that is refused, or fails, must not spoil an attempt that has not.
			if failure != nil {
				if e.err != nil && failure.err == nil {
					e, failure = failure, e
				}
				failure.abandon()
			}
			if (e.failed || e.err != nil) && len(running) > 0 {
				failure = e
				continue
			}
			for loser := range running {
				loser.cancel()
			}
			if e.resp != nil {
				layer.OnClose(e.resp, e.cancel)
			} else {
				e.cancel()
			}
			return e.outcome
		}
	}
}

func (e *entrant) abandon() {
	e.cancel()
	if e.resp != nil {
		_ = e.resp.Body.Close() // it is not wanted
	}
}
