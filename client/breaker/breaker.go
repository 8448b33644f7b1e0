// Package breaker stops sending requests to an origin that is failing.
//
// Each origin has a circuit. It opens when enough of the recent requests have failed,
// and then refuses all with [ErrOpen]. After a pause it lets a few probes through: if
// they all succeed it closes, and otherwise it opens again.
package breaker

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/table"
)

// ErrOpen is the cause of a request's failure when its origin's circuit refuses it.
var ErrOpen = errors.New("the circuit is open")

// Config is the layer's settings. Its zero value is a good default.
type Config struct {
	// A circuit opens when at least MinRequests have ended within Window, and at least
	// FailureRatio of them have failed. 0 means 20, 10 s and 0.5. Since failures often
	// end sooner than successes, they must also reach a tenth of that ratio with the
	// requests still under way counted in.
	MinRequests  int
	Window       time.Duration
	FailureRatio float64

	// OpenFor is how long a circuit refuses everything. 0 means 5 s.
	OpenFor time.Duration

	// Probes is how many requests are then let through. 0 means 3. One that has no
	// answer within Window counts as failed, though it is not cut short. If it then
	// succeeds, later probes are given twice as long as it took.
	Probes int

	// IsFailure judges an outcome, once the response's head has come. Either resp or
	// err is nil. By default errors, time-outs and the statuses 500, 502, 503 and 504
	// are failures. It is not asked about a request that its caller has cancelled,
	// whose streamed body could not be read, or that never left this process. Those
	// count for nothing.
	IsFailure func(resp *http.Response, err error) bool

	// Logger, if not nil, gets a warning when a circuit opens, and a debug record of
	// any other change.
	Logger *slog.Logger
}

// Stats are a Transport's counts.
type Stats struct {
	Opened   uint64 // times that a circuit has opened
	Rejected uint64 // requests refused with ErrOpen
	Open     int    // circuits that are now open or probing
}

// A Transport is an [http.RoundTripper] with a circuit for each origin. It is safe
// for concurrent use. Its refusals are of type *client.Error.
type Transport struct {
	cfg      Config
	next     layer.Next
	circuits *table.Table[circuit]

	opened, rejected atomic.Uint64
}

// New returns a Transport around next, or around [http.DefaultTransport] if that is
// nil. An error names the field of cfg that is wrong.
func New(next http.RoundTripper, cfg Config) (*Transport, error) {
	if err := layer.NoneNegative("breaker", map[string]int64{
		"MinRequests": int64(cfg.MinRequests), "Window": int64(cfg.Window), "OpenFor": int64(cfg.OpenFor), "Probes": int64(cfg.Probes),
	}); err != nil {
		return nil, err
	}
	if !(cfg.FailureRatio >= 0 && cfg.FailureRatio <= 1) {
		return nil, errors.New("breaker: Config.FailureRatio is not between 0 and 1")
	}
	cfg.MinRequests, cfg.Probes = cmp.Or(cfg.MinRequests, 20), min(cmp.Or(cfg.Probes, 3), math.MaxInt32)
	cfg.Window, cfg.OpenFor = cmp.Or(cfg.Window, 10*time.Second), cmp.Or(cfg.OpenFor, 5*time.Second)
	cfg.FailureRatio = cmp.Or(cfg.FailureRatio, 0.5)
	if cfg.IsFailure == nil {
		cfg.IsFailure = func(resp *http.Response, err error) bool { return err != nil || layer.IsOutage(resp.StatusCode) }
	}
	t := &Transport{cfg: cfg, next: layer.NewNext(next)}
	t.circuits = table.New(layer.MaxOrigins, t.newCircuit)
	return t, nil
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		return nil, layer.Refuse(req, layer.PhaseRequest, layer.ErrNoURL)
	}
	if err := layer.Interruption(req.Context()); err != nil {
		return nil, layer.Refuse(req, layer.PhaseWait, err)
	}
	c := t.circuits.Get(layer.Origin(req.URL))
	spell := c.spell.Load()
	if !isClosed(spell) {
		return t.probe(c, req)
	}
	c.underWay.Add(1)
	defer c.underWay.Add(-1)
	resp, verdict, err := t.send(req)
	c.record(spell, verdict)
	return resp, err
}

func (t *Transport) probe(c *circuit, req *http.Request) (*http.Response, error) {
	report, err := c.breaker.Allow()
	if err != nil {
		t.rejected.Add(1)
		return nil, layer.Refuse(req, layer.PhaseBreaker, ErrOpen)
	}
	// A probe that never ends, or panics, must not hold its place for ever.
	start := time.Now()
	overdue := time.AfterFunc(max(t.cfg.Window, time.Duration(c.patience.Load())), func() { report(errFailed) })
	resp, verdict, err := t.send(req)
	if overdue.Stop() {
		report(verdict)
	} else if verdict == nil {
		c.patience.Store(int64(2 * time.Since(start))) // or a slow origin would never be let back
	}
	return resp, err
}

// send passes req on. The verdict is nil, errFailed or errIgnored.
func (t *Transport) send(req *http.Request) (resp *http.Response, verdict, err error) {
	req, body := watch(req)
	switch resp, err = t.next.RoundTrip(req); {
	case err != nil && (layer.CalledOff(req.Context()) || body.isBroken() || layer.IsLocal(layer.Describe(req, err))):
		verdict = errIgnored
	case t.cfg.IsFailure(resp, err):
		verdict = errFailed
	}
	return resp, verdict, err
}

// CloseIdleConnections passes the call on to the wrapped RoundTripper.
func (t *Transport) CloseIdleConnections() { t.next.CloseIdleConnections() }

// Stats returns the current counts.
func (t *Transport) Stats() Stats {
	s := Stats{Opened: t.opened.Load(), Rejected: t.rejected.Load()}
	for c := range t.circuits.Values() {
		if !isClosed(c.spell.Load()) {
			s.Open++
		}
	}
	return s
}
