package cache

import (
	"net/http"
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// validation returns q's request with the conditions that ask whether s still holds
// (RFC 9111, 4.3.1). The caller's own are judged here, once that is known.
func (q *query) validation(s *stored) *http.Request {
	req := *q.req
	if req.Header = q.header.Clone(); req.Header == nil {
		req.Header = http.Header{}
	}
	for condition, validator := range map[string]string{"If-None-Match": "Etag", "If-Modified-Since": "Last-Modified"} {
		if delete(req.Header, condition); s.get(validator) != "" {
			req.Header.Set(condition, s.get(validator))
		}
	}
	return &req
}

// confirms reports whether a 304 is about s (4.3.4).
func confirms(h http.Header, s *stored) bool {
	if etag := h.Get("Etag"); etag != "" && s.get("Etag") != "" {
		return strings.TrimPrefix(etag, "W/") == strings.TrimPrefix(s.get("Etag"), "W/")
	}
	modified := h.Get("Last-Modified")
	return modified == "" || s.get("Last-Modified") == "" || modified == s.get("Last-Modified")
}

// supersedes reports whether resp shows that s is no longer the resource's state. Some
// statuses are only about the request.
func supersedes(resp *http.Response, s *stored) bool {
	switch status := resp.StatusCode; {
	case status == http.StatusNotModified, status == http.StatusPartialContent:
		return !confirms(resp.Header, s)
	case status >= http.StatusBadRequest:
		return status == http.StatusNotFound || status == http.StatusGone ||
			!s.shareable() && (status == http.StatusUnauthorized || status == http.StatusForbidden)
	}
	return true
}

// freshen returns m with the fields of a 304 (3.2), and stores that if it may.
func (q *query) freshen(m match, resp *http.Response, requested time.Time, sent *http.Request) *stored {
	h, _ := m.header(nil)
	delete(h, "Age")
	for name, values := range endToEnd(resp.Header) {
		switch name {
		case "Content-Encoding", "Content-Range", "Content-Md5", "Content-Digest": // the stored bytes depend on these
		default:
			h[name] = values
		}
	}
	whole := &http.Response{
		Status: m.statusText, StatusCode: m.status, ProtoMajor: m.major, ProtoMinor: m.minor, Uncompressed: m.uncompressed,
		Header: h, Body: http.NoBody, ContentLength: int64(len(m.body)), Request: q.req,
	}
	s, vary := q.admit(whole, h, requested, sent)
	if s == nil {
		s = newStored(whole, h, requested, time.Now())
		s.setBody(m.body)
		q.forget(m)
		return s
	}
	s.setBody(m.body)
	q.put(s, vary)
	return s
}

// endToEnd returns a copy of the fields that a cache keeps (3.1), with a Date.
func endToEnd(h http.Header) http.Header {
	h = h.Clone()
	layer.StripHopByHop(h)
	if h["Date"] == nil {
		h.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	}
	return h
}
