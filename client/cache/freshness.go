package cache

import (
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// maxHeuristic bounds a lifetime that is guessed from Last-Modified.
const maxHeuristic = time.Hour

// derive works out, once, what the header says of freshness (RFC 9111, 4.2).
func (s *stored) derive(h http.Header) {
	s.statusText = layer.StatusText(s.status)
	s.cc = cachecontrol.Parse(h["Cache-Control"])
	if h["Cache-Control"] == nil { // an origin that sends only this means it
		s.cc.Given = cachecontrol.Parse(h["Pragma"]).Given & cachecontrol.NoCache
	}
	var err error
	if s.date, err = http.ParseTime(h.Get("Date")); err != nil {
		s.date = s.received
	}
	var age time.Duration
	for first := range message.Items(h["Age"]) {
		age, _ = cachecontrol.Seconds(first) // an invalid one is ignored (5.1)
		break
	}
	// Date is cut to whole seconds, which is no reason to think a response old.
	apparent := min(s.received.Sub(s.date), cachecontrol.Forever).Truncate(time.Second)
	s.initialAge = max(apparent, age+s.received.Sub(s.requested), 0)

	if s.hasExpires = h["Expires"] != nil; s.hasExpires {
		if expires, err := http.ParseTime(h.Get("Expires")); err == nil { // or else it has expired (5.3)
			s.expires = min(max(expires.Sub(s.date), 0), cachecontrol.Forever)
		}
	}
	if modified, err := http.ParseTime(h.Get("Last-Modified")); err == nil {
		s.heuristic = min(max(s.date.Sub(modified)/10, 0), maxHeuristic)
	}
}

func (s *stored) residence(now time.Time) time.Duration {
	return min(max(now.Sub(s.received), 0), cachecontrol.Forever)
}

func (s *stored) age(now time.Time) time.Duration { return s.initialAge + s.residence(now) }

// ownLifetime returns the lifetime that the origin has given, if it has (4.2.1).
func (s *stored) ownLifetime(private bool) (time.Duration, bool) {
	switch {
	case s.cc.Has(cachecontrol.SMaxAge) && !private:
		return s.cc.SMaxAge, true
	case s.cc.Has(cachecontrol.MaxAge):
		return s.cc.MaxAge, true
	}
	return s.expires, s.hasExpires
}

// cacheableByDefault reports whether s may be stored with no lifetime of its own
// (RFC 9110, 15.1).
func (s *stored) cacheableByDefault() bool {
	switch s.status {
	case 200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501:
		return true
	}
	return s.cc.Has(cachecontrol.Public)
}

// shareable reports whether the origin has said that s is the same for everybody.
// RFC 9111, 3.5, also counts must-revalidate, but personal pages commonly have that.
func (s *stored) shareable() bool {
	return s.cc.Has(cachecontrol.Public|cachecontrol.SMaxAge) && !s.cc.Has(cachecontrol.Private)
}

// imposedTTL returns the lifetime that the program has set for s, or 0.
func (q *query) imposedTTL(s *stored) time.Duration {
	_, hasOwn := s.ownLifetime(q.cfg.Private)
	switch {
	case q.ttl != 0 && (hasOwn || s.cacheableByDefault()):
		return min(q.ttl, cachecontrol.Forever)
	case !hasOwn && s.cacheableByDefault():
		return min(q.cfg.TTL, cachecontrol.Forever)
	}
	return 0
}

// timeLeft returns how long s stays fresh for q, which is not positive if it is stale.
func (q *query) timeLeft(s *stored, now time.Time) time.Duration {
	if ttl := q.imposedTTL(s); ttl != 0 {
		return max(ttl, 0) - s.residence(now)
	}
	lifetime, hasOwn := s.ownLifetime(q.cfg.Private)
	if !hasOwn && s.cacheableByDefault() {
		lifetime = s.heuristic
	}
	return lifetime - s.age(now)
}

// A verdict is what may be done with a stored response.
type verdict int

const (
	useFresh        verdict = iota
	useStale                // the request allows it
	useAndRefresh           // stale-while-revalidate
	validateStale           // ask the origin first
	validateAsAsked         // likewise, because of the request's directives
)

func (q *query) judge(s *stored, now time.Time) verdict {
	left := q.timeLeft(s, now)
	switch {
	case s.cc.Has(cachecontrol.NoCache):
		return validateStale
	case q.cc.Has(cachecontrol.NoCache),
		q.cc.Has(cachecontrol.MaxAge) && s.age(now) >= q.cc.MaxAge,
		q.cc.Has(cachecontrol.MinFresh) && left <= q.cc.MinFresh:
		return validateAsAsked
	case left > 0:
		return useFresh
	case !q.mayBeStale(s):
	case -left < s.cc.StaleWhileRevalidate && !q.cc.Has(cachecontrol.MaxAge) && q.ttl == 0:
		return useAndRefresh
	case -left < q.cc.MaxStale:
		return useStale
	}
	return validateStale
}

// mayBeStale reports whether anything could allow s to be used when stale (4.2.4).
func (q *query) mayBeStale(s *stored) bool {
	return !s.cc.Has(cachecontrol.MustRevalidate|cachecontrol.NoCache) &&
		(q.cfg.Private || !s.cc.Has(cachecontrol.ProxyRevalidate|cachecontrol.SMaxAge))
}

// servesOnError reports whether s may stand in for a failure (RFC 5861, 4).
func (q *query) servesOnError(s *stored, now time.Time) bool {
	allowed := max(s.cc.StaleIfError, q.cc.StaleIfError)
	return allowed > 0 && q.mayBeStale(s) && !q.cc.Has(cachecontrol.NoCache) && -q.timeLeft(s, now) < allowed
}

// keptForValidation is how long a response that can be revalidated is worth keeping
// once it is stale.
const keptForValidation = 24 * time.Hour

// retention returns how long s may be of use, which is not positive if it never is.
func (q *query) retention(s *stored) time.Duration {
	left := q.timeLeft(s, s.received)
	switch {
	case s.hasValidator():
		return max(left, 0) + max(keptForValidation, s.cc.StaleWhileRevalidate, s.cc.StaleIfError)
	case s.cc.Has(cachecontrol.NoCache):
		return 0
	case !q.mayBeStale(s):
		return left
	}
	return left + max(s.cc.StaleWhileRevalidate, s.cc.StaleIfError, q.cc.MaxStale, q.cc.StaleIfError)
}
