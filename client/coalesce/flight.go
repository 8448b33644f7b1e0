package coalesce

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
)

// A flight is a call, from its start until its response's head has come. It runs on a
// goroutine of its own, since any caller may leave.
type flight struct {
	t      *Transport
	key    string
	first  *waiter
	req    *http.Request // a copy of the first's, which nothing else can write to
	cancel context.CancelCauseFunc

	waiters map[*waiter]bool // guarded by t.mu; nil once they are being answered
}

// A waiter is a caller in a flight.
type waiter struct {
	req      *http.Request
	header   http.Header // the request's, with canonical names
	answered chan answer
}

// An answer with neither field set tells a waiter to make its own call.
type answer struct {
	resp *http.Response
	err  error
}

func (t *Transport) join(key string, w *waiter) *flight {
	t.mu.Lock()
	f, joined := t.flights[key]
	if !joined {
		f = &flight{t: t, key: key, first: w, waiters: map[*waiter]bool{}}
		ctx := context.WithValue(context.WithoutCancel(w.req.Context()), layer.DeadlineKey{}, f.deadline)
		ctx, f.cancel = context.WithCancelCause(ctx)
		f.req = w.req.WithContext(ctx)
		t.flights[key] = f
	}
	f.waiters[w] = true
	t.mu.Unlock()
	if !joined {
		t.calls.Add(1)
		f.req.URL, f.req.Header = new(*f.req.URL), f.req.Header.Clone()
		go f.fly()
	} else if layer.Debugging(w.req.Context(), t.cfg.Logger) {
		layer.Debug(t.cfg.Logger, w.req, "coalesce: joined a call")
	}
	return f
}

// deadline returns that of the most patient waiter.
func (f *flight) deadline() (latest time.Time, ok bool) {
	f.t.mu.Lock()
	defer f.t.mu.Unlock()
	for w := range f.waiters {
		deadline, ok := w.req.Context().Deadline()
		if !ok {
			return time.Time{}, false
		}
		if deadline.After(latest) {
			latest = deadline
		}
	}
	return latest, !latest.IsZero()
}

func (f *flight) await(w *waiter) (*http.Response, error) {
	var a answer
	ctx := w.req.Context()
	select {
	case a = <-w.answered:
	case <-ctx.Done():
		cause := layer.Interruption(ctx)
		if !f.leave(w, cause) {
			if a = <-w.answered; a.resp != nil {
				_ = a.resp.Body.Close() // it came too late
			}
		}
		a = answer{err: cause}
	}
	switch {
	case a.err != nil:
		return nil, layer.Describe(w.req, a.err)
	case a.resp == nil:
		return f.t.next.RoundTrip(w.req)
	}
	return a.resp, nil
}

// leave reports whether w has left before anybody took on answering it.
func (f *flight) leave(w *waiter, cause error) bool {
	f.t.mu.Lock()
	defer f.t.mu.Unlock()
	if f.waiters == nil {
		return false
	}
	if delete(f.waiters, w); len(f.waiters) == 0 {
		f.land()
		f.cancel(cause) // which tells a breaker whether time ran out
	} else if errors.Is(cause, context.DeadlineExceeded) {
		f.shut() // it may have stalled, and newcomers would keep it alive for ever
	}
	return true
}

// land closes the flight to callers, and returns those that it has. t.mu is held.
func (f *flight) land() map[*waiter]bool {
	waiters := f.waiters
	f.waiters = nil
	f.shut()
	return waiters
}

// shut keeps more callers from joining. t.mu is held.
func (f *flight) shut() {
	if f.t.flights[f.key] == f {
		delete(f.t.flights, f.key)
	}
}

// send passes on a copy of req, so that any change made to it on the way shows in the
// response's Request.
func (t *Transport) send(ctx context.Context, req *http.Request) (*http.Response, error) {
	sent := req.WithContext(ctx)
	sent.Header = req.Header.Clone()
	resp, err := t.next.Guarded(sent)
	if err == nil {
		resp.Request = cmp.Or(resp.Request, sent)
	}
	return resp, err
}

func (f *flight) fly() {
	resp, err := f.t.send(f.req.Context(), f.req)
	f.t.mu.Lock()
	waiters := f.land()
	f.t.mu.Unlock()
	if err != nil {
		f.cancel(nil)
		for w := range waiters {
			f.answer(w, answer{err: err})
		}
		return
	}

	var readers []*waiter
	if len(waiters) == 1 && waiters[f.first] {
		readers = append(readers, f.first)
	} else {
		audience, header := f.t.audienceOf(f.req, resp), layer.Canonical(f.req.Header)
		for w := range waiters {
			if w == f.first || audience.admits(header, w.header) {
				readers = append(readers, w)
			} else {
				w.answered <- answer{}
			}
		}
	}
	switch len(readers) {
	case 0:
		f.cancel(nil)
		_ = resp.Body.Close() // nobody is left to read it
	case 1:
		ctx := readers[0].req.Context()
		stop := context.AfterFunc(ctx, func() { f.cancel(layer.Interruption(ctx)) })
		layer.OnClose(resp, func() { stop(); f.cancel(nil) })
		resp.Request = f.requestFor(readers[0], resp)
		f.answer(readers[0], answer{resp: resp})
	default:
		f.broadcast(resp, readers)
	}
}

// requestFor returns the Request of w's copy of resp. If something beneath this layer
// has changed the headers, a cache above it must be able to see that.
func (f *flight) requestFor(w *waiter, resp *http.Response) *http.Request {
	if sent := resp.Request; !maps.EqualFunc(sent.Header, f.req.Header, slices.Equal) {
		r := *w.req
		r.Header = sent.Header.Clone()
		return &r
	}
	return w.req
}

func (f *flight) answer(w *waiter, a answer) {
	if w != f.first {
		f.t.shared.Add(1)
	}
	w.answered <- a
}
