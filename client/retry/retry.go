// Package retry makes failed requests again, where that is safe and affordable.
//
// A request is repeated only if it is idempotent, has an Idempotency-Key, or provably
// was not sent, and only if its whole body can be sent again. Each origin has a
// budget, so that retries cannot multiply the load on one that is failing.
package retry

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/table"
)

// Jitter is a way to spread retries out in time.
type Jitter int

const (
	// FullJitter waits between 0 and a ceiling that starts at BaseDelay and doubles.
	FullJitter Jitter = iota

	// DecorrelatedJitter waits between BaseDelay and three times the last wait.
	DecorrelatedJitter
)

// Config is the layer's settings. Its zero value is a good default.
type Config struct {
	// MaxRetries bounds the attempts after the first, hedges included. 0 means 3,
	// and a negative number none.
	MaxRetries int

	// BaseDelay and MaxDelay bound the back-off. 0 means 100 ms and 10 s.
	BaseDelay, MaxDelay time.Duration
	Jitter              Jitter

	// MaxRetryAfter is the longest Retry-After that is waited out. A response that
	// asks for more, or for more than the deadline leaves, is returned. 0 means 30 s.
	MaxRetryAfter time.Duration

	// AttemptTimeout bounds each attempt until its response's head has come, with
	// any wait for a rate limit beneath this layer. 0 is no bound.
	AttemptTimeout time.Duration

	// HedgeAfter, if not 0, starts another attempt at an idempotent request whenever
	// that long passes with no answer. The first good answer wins.
	HedgeAfter time.Duration

	// BudgetRatio is how many retries and hedges each request to an origin earns.
	// BudgetFloor is how many the origin has to start with, and regains in 10 s. 0
	// means 0.2 and 10.
	//
	// An origin that gives no good answer gets at most the floor and what those
	// requests earn, however long that lasts. Up to 1,000 retries saved from better
	// times are spent only when it shows that it is alive, for which a failed request
	// waits up to a second.
	BudgetRatio float64
	BudgetFloor int

	// Policy reports whether an outcome is worth another attempt; nil means
	// [DefaultPolicy]. Either resp or err is nil. It must not read resp.Body. It
	// cannot cause a request to be repeated that is not safe to repeat. It must be
	// safe for concurrent use.
	Policy func(req *http.Request, resp *http.Response, err error) bool

	// Logger, if not nil, gets a debug record for each retry.
	Logger *slog.Logger
}

// Stats are a Transport's counts since it was made.
type Stats struct {
	Retries uint64
	Hedges  uint64
	Denied  uint64 // retries and hedges that the budget had no room for

	// Budget is the fewest retries that any origin can now afford.
	Budget float64
}

// A Transport is an [http.RoundTripper] that retries. It is safe for concurrent use.
// Its errors are of type *client.Error.
type Transport struct {
	cfg     Config
	next    layer.Next
	budgets *table.Table[budget]

	retries, hedges, denied atomic.Uint64
}

// New returns a Transport around next, or around [http.DefaultTransport] if that is
// nil. An error names the field of cfg that is wrong.
func New(next http.RoundTripper, cfg Config) (*Transport, error) {
	if err := layer.NoneNegative("retry", map[string]int64{
		"BaseDelay": int64(cfg.BaseDelay), "MaxDelay": int64(cfg.MaxDelay), "MaxRetryAfter": int64(cfg.MaxRetryAfter),
		"AttemptTimeout": int64(cfg.AttemptTimeout), "HedgeAfter": int64(cfg.HedgeAfter), "BudgetFloor": int64(cfg.BudgetFloor),
	}); err != nil {
		return nil, err
	}
	switch {
	case !(cfg.BudgetRatio >= 0 && cfg.BudgetRatio <= maxSavings):
		return nil, errors.New("retry: Config.BudgetRatio is not between 0 and 1000")
	case cfg.Jitter != FullJitter && cfg.Jitter != DecorrelatedJitter:
		return nil, errors.New("retry: Config.Jitter is unknown")
	case cfg.MaxDelay > 0 && cfg.BaseDelay > cfg.MaxDelay:
		return nil, errors.New("retry: Config.BaseDelay is above MaxDelay")
	}
	cfg.MaxRetries = max(cmp.Or(cfg.MaxRetries, 3), 0)
	cfg.MaxDelay = cmp.Or(cfg.MaxDelay, max(10*time.Second, cfg.BaseDelay))
	cfg.BaseDelay = cmp.Or(cfg.BaseDelay, min(100*time.Millisecond, cfg.MaxDelay))
	cfg.MaxRetryAfter = cmp.Or(cfg.MaxRetryAfter, 30*time.Second)
	cfg.BudgetRatio, cfg.BudgetFloor = cmp.Or(cfg.BudgetRatio, 0.2), cmp.Or(cfg.BudgetFloor, 10)
	if cfg.Policy == nil {
		cfg.Policy = DefaultPolicy
	}
	return &Transport{
		cfg: cfg, next: layer.NewNext(next),
		budgets: table.New(layer.MaxOrigins, func(string) *budget { return newBudget(cfg.BudgetRatio, cfg.BudgetFloor) }),
	}, nil
}

// RoundTrip implements [http.RoundTripper]. When attempts run out it returns the
// outcome of the last, which may be a response.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		return nil, layer.Refuse(req, layer.PhaseRequest, layer.ErrNoURL)
	}
	c := call{Transport: t, req: req, budget: t.budgets.Get(layer.Origin(req.URL))}
	return c.run()
}

// CloseIdleConnections passes the call on to the wrapped RoundTripper.
func (t *Transport) CloseIdleConnections() { t.next.CloseIdleConnections() }

// Stats returns the current counts.
func (t *Transport) Stats() Stats {
	s := Stats{Retries: t.retries.Load(), Hedges: t.hedges.Load(), Denied: t.denied.Load(), Budget: float64(t.cfg.BudgetFloor)}
	first := true
	for b := range t.budgets.Values() {
		if balance := b.balance(); first || balance < s.Budget {
			s.Budget, first = balance, false
		}
	}
	return s
}
