package cache

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/layer"
)

// A query is a GET or HEAD on its way through the cache.
type query struct {
	*Transport
	override
	req     *http.Request
	header  http.Header // the request's, with canonical names
	cc      cachecontrol.Directives
	key     string
	user    string // a digest of the credentials, or ""
	version uint32 // of the resource, before the store was asked
}

const hitStatus = "ramjet; hit"

func (q *query) answer() (*http.Response, error) {
	q.version = q.versions.Of(q.key).Load()
	now := time.Now()
	m, known := q.find(q.req.Context(), now)
	reason := "uri-miss"
	if m.stored != nil {
		switch verdict := q.judge(m.stored, now); verdict {
		case useFresh:
			q.hits.Add(1)
			return q.respond(m.stored, now, hitStatus), nil
		case useStale, useAndRefresh:
			if verdict == useStale || q.refresh(m) {
				return q.respondStale(m.stored, now, "hit"), nil
			}
			fallthrough
		case validateStale:
			reason = "stale"
		case validateAsAsked:
			reason = "request"
		}
	} else if known {
		reason = "vary-miss"
	}
	if q.cc.Has(cachecontrol.OnlyIfCached) {
		return q.refuse(now), nil
	}
	own := *q                     // so that a hit's query stays on the stack
	own.header = q.header.Clone() // the caller, or something beneath, may write to the request's
	return own.forward(m, "fwd="+reason)
}

// refuse answers a request that may not go to the origin (RFC 9111, 5.2.1.7).
func (q *query) refuse(now time.Time) *http.Response {
	q.misses.Add(1)
	s := &stored{status: http.StatusGatewayTimeout, statusText: layer.StatusText(http.StatusGatewayTimeout), major: 1, minor: 1, received: now}
	s.setBody(nil)
	return q.respond(s, now, "ramjet; detail=only-if-cached")
}

func (q *query) respondStale(s *stored, now time.Time, status string) *http.Response {
	q.stale.Add(1)
	return q.respond(s, now, "ramjet; "+status+"; ttl="+strconv.Itoa(int((q.timeLeft(s, now)-time.Second+1)/time.Second)))
}

// forward asks the origin. m is the stored response that could not be used, if any.
func (q *query) forward(m match, status string) (*http.Response, error) {
	resp, confirmed, err := q.fetch(m)
	if err == nil {
		status += "; fwd-status=" + strconv.Itoa(resp.StatusCode)
	}
	now := time.Now()
	switch {
	case confirmed != nil:
		q.revalidated.Add(1)
		answer := q.respond(confirmed, now, "ramjet; "+status)
		if cookies := resp.Header["Set-Cookie"]; cookies != nil {
			answer.Header["Set-Cookie"] = cookies
		}
		return answer, nil
	case m.stored != nil && (err != nil || layer.IsOutage(resp.StatusCode)) && q.servesOnError(m.stored, now) &&
		!layer.CalledOff(q.req.Context()) && q.next.Life.Err() == nil && !q.changed():
		if err == nil {
			layer.Discard(resp)
		}
		return q.respondStale(m.stored, now, status), nil
	}
	q.misses.Add(1)
	return q.label(q.req, resp, "ramjet; "+status), err
}

// fetch makes the request, as a validation of m if it can, and brings the store up to
// date. If the origin confirms m, resp has been closed.
func (q *query) fetch(m match) (resp *http.Response, confirmed *stored, err error) {
	req, validating := q.req, m.stored != nil && m.hasValidator()
	if validating {
		req = q.validation(m.stored)
	}
	requested := time.Now()
	if resp, err = q.next.RoundTrip(req); err != nil {
		return nil, nil, err
	}
	sent := cmp.Or(resp.Request, req)
	if validating && resp.StatusCode == http.StatusNotModified {
		_ = resp.Body.Close() // it is empty
		if !confirms(resp.Header, m.stored) || q.foreign(sent) && !m.shareable() {
			q.forget(m)
			return q.fetch(match{})
		}
		return resp, q.freshen(m, resp, requested, sent), nil
	}
	if resp.Request = q.req; m.stored != nil && layer.IsOutage(resp.StatusCode) {
		return resp, nil, nil // what is stored is worth more
	}
	// The new response may never be read to its end, and the old is wrong even so.
	if m.stored != nil && supersedes(resp, m.stored) {
		q.forget(m)
	}
	if layer.Method(req) == http.MethodGet && q.mayRecord(resp) {
		if s, vary := q.admit(resp, endToEnd(resp.Header), requested, sent); s != nil {
			q.record(resp, s, vary)
		}
	}
	return resp, nil, nil
}

func (q *query) forget(m match) { q.cfg.Store.Delete(context.WithoutCancel(q.req.Context()), m.key) }
