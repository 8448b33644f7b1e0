package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/breaker"
	"github.com/ramjet/ramjet/internal/layer"
)

// restTime is how long an upstream that has failed is passed over. After that one request
// tries it, for each restTime, until one succeeds.
const restTime = time.Second

// A balancer gives attempts to the upstreams in turn.
type balancer struct {
	cfg       *Config
	next      http.RoundTripper
	upstreams []upstream
	turn      atomic.Uint32
}

type upstream struct {
	url       *url.URL
	restUntil atomic.Pointer[time.Time] // nil while it is well
	cutAt     atomic.Pointer[time.Time] // when it last failed in the middle of a body
}

func newBalancer(cfg *Config, next http.RoundTripper) *balancer {
	b := &balancer{cfg: cfg, next: next, upstreams: make([]upstream, len(cfg.Upstreams))}
	for i, u := range cfg.Upstreams {
		b.upstreams[i].url = u
	}
	return b
}

// RoundTrip moves on to another upstream if the request provably did not reach the first.
// That is no retry: it adds no load, and is safe for any method.
func (b *balancer) RoundTrip(req *http.Request) (*http.Response, error) {
	var tried map[*upstream]bool
	var worst *client.Error
	for {
		u, last := b.choose(tried), len(tried) == len(b.upstreams)-1
		out, ok := b.address(req, u.url)
		if !ok {
			return nil, layer.Refuse(req, client.PhaseRequest, errOutsideBase)
		}
		var loan *layer.Loan
		if layer.HasBody(req) && !last {
			loan = layer.Lend(req.Body)
			out.Body = loan
		}
		resp, err := b.next.RoundTrip(out)
		var failure *client.Error
		if err != nil {
			failure = layer.Describe(out, err)
		}
		open := errors.Is(err, breaker.ErrOpen)
		blameless := err != nil && (layer.CalledOff(req.Context()) || layer.IsLocal(failure) && !open && !failure.Timeout())
		if !blameless {
			u.report(err == nil && !layer.IsUnavailable(resp.StatusCode))
		}
		if err == nil || blameless || last || failure.Sent || loan != nil && !loan.TakeBack() {
			if loan != nil {
				loan.Give()
			}
			if open && worst != nil {
				return nil, worst // not every circuit is open
			}
			if err == nil && b.canResume(req, resp) {
				resp.Body = newResumingBody(b, u, req, resp)
			}
			return resp, err
		}
		if tried == nil {
			tried = map[*upstream]bool{}
		}
		if tried[u] = true; !open {
			worst = failure
		}
	}
}

func (u *upstream) report(well bool) {
	if !well {
		u.restUntil.Store(new(time.Now().Add(restTime)))
	} else if u.restUntil.Load() != nil {
		u.restUntil.Store(nil)
	}
}

// choose returns the next upstream that is well, or else the one that failed longest ago.
func (b *balancer) choose(tried map[*upstream]bool) (best *upstream) {
	var earliest time.Time
	for range b.upstreams {
		// Each step takes a turn, so that those after a failed one get no more than others.
		if u := &b.upstreams[b.turn.Add(1)%uint32(len(b.upstreams))]; !tried[u] && u.ready() {
			return u
		}
	}
	for i := range b.upstreams {
		u := &b.upstreams[i]
		if until := cmp.Or(u.restUntil.Load(), new(time.Time)); !tried[u] && (best == nil || until.Before(earliest)) {
			best, earliest = u, *until
		}
	}
	return best
}

func (u *upstream) ready() bool {
	until := u.restUntil.Load()
	return until == nil || time.Until(*until) <= 0 && u.restUntil.CompareAndSwap(until, new(time.Now().Add(restTime)))
}

var errOutsideBase = errors.New("the path leads out of the upstream's")

// address returns req as it is to be sent to base.
func (b *balancer) address(req *http.Request, base *url.URL) (*http.Request, bool) {
	// A copy is needed only if a layer above holds req, or another upstream may need its
	// path or body as they were.
	out := req
	if b.cfg.Cache != nil || b.cfg.Retry != nil || base.Path != "" || layer.HasBody(req) {
		o := &struct {
			request http.Request
			url     url.URL
		}{*req, *req.URL}
		out, o.request.URL = &o.request, &o.url
	}
	out.URL.Scheme, out.URL.Host = base.Scheme, base.Host
	if !b.cfg.PreserveHost {
		out.Host = ""
	}
	if base.Path != "" {
		for segment := range strings.FieldsFuncSeq(req.URL.Path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' }) {
			if segment == ".." {
				return nil, false
			}
		}
		out.URL.Path, out.URL.RawPath = base.Path+req.URL.Path, base.RawPath+req.URL.EscapedPath()
	}
	return out, true
}
