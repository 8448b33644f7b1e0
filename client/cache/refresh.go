package cache

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/layer"
)

const (
	// maxRefreshes bounds the revalidations that run in the background. Past it,
	// requests wait for their own.
	maxRefreshes = 256

	refreshTimeout = 30 * time.Second
)

// refresh sees to it that m is being revalidated, and reports whether it is.
func (q *query) refresh(m match) bool {
	t := q.Transport
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refreshing[m.key] || q.cc.Has(cachecontrol.OnlyIfCached) {
		return true
	}
	if len(t.refreshing) == maxRefreshes {
		return false
	}
	own := *q
	own.req = q.req.Clone(context.WithoutCancel(q.req.Context()))
	own.header = q.header.Clone()
	for _, name := range [...]string{"Range", "If-Range", "If-None-Match", "If-Modified-Since"} {
		delete(own.header, name)
	}
	own.req.Method, own.req.Header = http.MethodGet, own.header.Clone()
	if !t.next.Go(func() { own.runRefresh(m) }) {
		return false
	}
	t.refreshing[m.key] = true
	return true
}

func (q *query) runRefresh(m match) {
	defer func() {
		if p := recover(); p != nil && q.cfg.Logger != nil { // no caller is there to take it
			q.cfg.Logger.Error("cache: a background revalidation panicked", "url", layer.SafeURL(q.req.URL), "panic", p)
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.refreshing, m.key)
	}()
	ctx, cancel := context.WithTimeout(q.req.Context(), refreshTimeout)
	defer cancel()
	defer context.AfterFunc(q.next.Life, cancel)()
	q.req = q.req.WithContext(ctx)
	resp, confirmed, err := q.fetch(m)
	if err != nil || confirmed != nil {
		return
	}
	defer resp.Body.Close()
	if _, recording := resp.Body.(*recorder); recording {
		_, _ = io.CopyN(io.Discard, resp.Body, q.cfg.MaxEntryBytes+1) // only a whole one is stored
	}
}
