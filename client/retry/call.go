package retry

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

var errAttemptTimeout = fmt.Errorf("no response within the attempt's time-out: %w", context.DeadlineExceeded)

// A call is one request, over all its attempts.
type call struct {
	*Transport
	req    *http.Request
	budget *budget

	attempts int
	sent     bool // some attempt may have reached a server
	backedUp time.Duration
}

// An outcome is how an attempt has ended.
type outcome struct {
	resp   *http.Response
	err    *layer.Error
	failed bool // the policy would have another
}

func (o outcome) discard() {
	if o.resp != nil {
		layer.Discard(o.resp)
	}
}

func (c *call) run() (*http.Response, error) {
	req := c.req
	for {
		var loan *layer.Loan
		if layer.HasBody(req) && req.GetBody == nil {
			loan = layer.Lend(c.req.Body)
			req = layer.WithBody(c.req, loan)
		}
		first := c.attempts == 0
		var o outcome
		if c.attempts++; c.cfg.HedgeAfter > 0 && loan == nil && layer.IsIdempotent(req) {
			o = c.hedge(req)
		} else {
			o = c.attempt(req, c.next.RoundTrip)
		}
		c.sent = c.sent || o.err == nil || o.err.Sent
		c.account(first, o)

		wait, again := c.delay(o)
		if again {
			req, again = c.repeat(loan, c.patience(wait))
		}
		if !again {
			if loan != nil {
				loan.Give()
			}
			return c.result(o)
		}
		c.log("retry: trying again", o, wait)
		o.discard()
		if err := c.next.Sleep(req.Context(), wait); err != nil {
			return c.result(outcome{err: layer.Refuse(req, layer.PhaseWait, fmt.Errorf("%w, after: %w", err, o.cause()))})
		}
		c.retries.Add(1)
	}
}

// account tells the budget of an outcome. A request that never left earns nothing, and
// a retry that its caller gave up says nothing of the origin.
func (c *call) account(first bool, o outcome) {
	if o.err == nil {
		c.budget.record(first, !o.failed && !layer.IsOutage(o.resp.StatusCode))
	} else if first && !layer.IsLocal(o.err) || !first && !layer.CalledOff(c.req.Context()) {
		c.budget.record(first, false)
	}
}

func (o outcome) cause() error {
	if o.err != nil {
		return o.err.Err
	}
	return fmt.Errorf("status %d", o.resp.StatusCode)
}

func (c *call) result(o outcome) (*http.Response, error) {
	if o.err == nil {
		return o.resp, nil
	}
	o.err.Attempts, o.err.Sent = c.attempts, c.sent
	return nil, o.err
}

// attempt makes one attempt, on any goroutine.
func (t *Transport) attempt(req *http.Request, send func(*http.Request) (*http.Response, error)) (o outcome) {
	var err error
	if t.cfg.AttemptTimeout > 0 {
		o.resp, err = layer.Within(t.cfg.AttemptTimeout, errAttemptTimeout, req, send)
	} else {
		o.resp, err = send(req)
	}
	if err != nil {
		o.err = layer.Describe(req, err)
	}
	o.failed = t.cfg.Policy(req, o.resp, err) && req.Context().Err() == nil
	return o
}

// delay reports whether another attempt is wanted and safe, and when.
func (c *call) delay(o outcome) (time.Duration, bool) {
	if !o.failed || c.attempts > c.cfg.MaxRetries || c.next.Life.Err() != nil || c.sent && !layer.IsIdempotent(c.req) {
		return 0, false
	}
	c.backedUp = c.cfg.backOff(c.attempts, c.backedUp)
	wait := c.backedUp
	if o.resp != nil {
		asked := retryAfter(o.resp.Header, time.Now())
		if asked > c.cfg.MaxRetryAfter {
			return 0, false
		}
		wait = max(wait, asked)
	}
	return wait, layer.HasTime(c.req.Context(), wait)
}

// maxPatience is the longest that a request waits to learn whether its origin is alive.
const maxPatience = time.Second

// patience returns how much of maxPatience the deadline leaves, beside the back-off.
func (c *call) patience(wait time.Duration) time.Duration {
	d := maxPatience
	for d > 0 && !layer.HasTime(c.req.Context(), wait+2*d) {
		d /= 2
	}
	return d
}

// pay reports whether the budget has paid for another attempt.
func (c *call) pay(patience time.Duration) bool {
	paid, v := c.budget.spend()
	if v == nil || patience == 0 {
		return paid
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-v.known:
		return v.alive && c.budget.spendSavings()
	case <-timer.C:
	case <-c.req.Context().Done():
	case <-c.next.Life.Done():
	}
	return false
}

// repeat returns the request for another attempt, and pays for it, if it can. loan has
// a body that cannot be made again.
func (c *call) repeat(loan *layer.Loan, patience time.Duration) (*http.Request, bool) {
	var body io.ReadCloser
	switch {
	case loan != nil:
		if !loan.TakeBack() {
			return nil, false
		}
		body = c.req.Body
	case layer.HasBody(c.req):
		var err error
		if body, err = c.req.GetBody(); err != nil {
			return nil, false
		}
	}
	if !c.pay(patience) {
		c.denied.Add(1)
		if body != nil {
			_ = body.Close() // it is not wanted
		}
		return nil, false
	}
	return layer.WithBody(c.req, body), true
}

func (c *call) log(msg string, o outcome, wait time.Duration) {
	if layer.Debugging(c.req.Context(), c.cfg.Logger) {
		layer.Debug(c.cfg.Logger, c.req, msg, slog.Int("attempts", c.attempts), slog.Any("cause", o.cause()), slog.Duration("wait", wait))
	}
}
