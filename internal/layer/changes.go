package layer

import (
	"hash/maphash"
	"iter"
	"net/http"
	"net/url"
	"sync/atomic"
)

// Changed yields, as GETs, the resources that an unsafe request may have changed
// (RFC 9111, 4.4). resp is nil if it failed, which it may have done too late.
func Changed(req *http.Request, resp *http.Response) iter.Seq[*http.Request] {
	return func(yield func(*http.Request) bool) {
		if IsSafe(req.Method) || resp != nil && resp.StatusCode >= http.StatusBadRequest {
			return
		}
		get := func(u *url.URL) *http.Request {
			r := *req
			r.Method, r.URL, r.Body, r.GetBody, r.ContentLength = http.MethodGet, u, nil, nil, 0
			return &r
		}
		if !yield(get(req.URL)) || resp == nil {
			return
		}
		for _, name := range [...]string{"Location", "Content-Location"} {
			reference := resp.Header.Get(name)
			u, err := req.URL.Parse(reference)
			if reference == "" || err != nil || u.Scheme != req.URL.Scheme {
				continue
			}
			// Another origin's resources are not this one's to invalidate.
			if origin := Origin(u); origin == Origin(req.URL) || origin == Origin(&url.URL{Scheme: u.Scheme, Host: req.Host}) {
				if u.Host = req.URL.Host; !yield(get(u)) {
					return
				}
			}
		}
	}
}

// Versions counts the changes to resources, so that a response which was asked for
// before a change is not passed off as one from after it. Resources share counters,
// which bounds the table and errs only towards caution.
type Versions struct{ counts [4096]atomic.Uint32 }

var versionSeed = maphash.MakeSeed()

// Of returns the counter of a resource.
func (v *Versions) Of(resource string) *atomic.Uint32 {
	return &v.counts[maphash.String(versionSeed, resource)%uint64(len(v.counts))]
}
