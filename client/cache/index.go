package cache

import (
	"context"
	"encoding/binary"
	"hash/maphash"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// A resource's entries form a tree. Its own key has what everybody may be given. Below
// that, each set of credentials has an entry of its own. Either holds a response, or,
// if responses vary, names the fields that lead on to one.

// signpostTTL is the least time for which an entry that leads to others is kept.
const signpostTTL = 7 * 24 * time.Hour

// A match is a stored response and its key.
type match struct {
	*stored
	key string
}

// find returns the response that suits q, if there is one, and whether anything at all
// is stored for the resource.
func (q *query) find(ctx context.Context, now time.Time) (m match, known bool) {
	top := q.cfg.Store.Get(ctx, q.key)
	if top == nil {
		return match{}, false
	}
	m = q.choose(ctx, q.key, top)
	if q.user == "" {
		return m, true
	}
	// What a guest was shown is not known to be what a user would be.
	if m.stored == nil || !m.shareable() {
		m = match{}
	} else if q.timeLeft(m.stored, now) > 0 {
		return m, true
	}
	key := q.userKey(top)
	if own := q.choose(ctx, key, q.cfg.Store.Get(ctx, key)); own.stored != nil && (m.stored == nil || own.received.After(m.received)) {
		m = own
	}
	return m, true
}

// choose returns the response in e, or its variant for q.
func (q *query) choose(ctx context.Context, key string, e *Entry) match {
	if e != nil && e.vary != nil {
		key = q.variantKey(key, e)
		e = q.cfg.Store.Get(ctx, key)
	}
	if e == nil {
		return match{}
	}
	return match{e.stored, key}
}

// A child is a branch from an entry, and the key that it leads to.
type child struct{ branch, key string }

const (
	maxChildBranch = 64 // the longest that is remembered
	childSize      = maxChildBranch + 80
)

// below returns the key of a child of e. It begins as no resource's does.
func below(key string, e *Entry, branch []byte) string {
	if last := e.lastBelow.Load(); last != nil && last.branch == string(branch) {
		return last.key
	}
	key = "#" + layer.Digest(binary.AppendUvarint(layer.AppendText(branch, key), e.generation))
	if len(branch) <= maxChildBranch && branch[0] == variantBranch {
		e.lastBelow.Store(&child{string(branch), key})
	}
	return key
}

// A branch begins with its kind.
const userBranch, variantBranch = 'u', 'v'

func (q *query) userKey(top *Entry) string {
	var buf [256]byte
	return below(q.key, top, append(append(buf[:0], userBranch), q.user...))
}

func (q *query) variantKey(key string, e *Entry) string {
	var buf [512]byte
	b := append(buf[:0], variantBranch)
	for _, name := range e.vary {
		if values := q.header[name]; len(values) == 0 {
			b = append(b, 0)
		} else {
			b = layer.AppendText(append(b, 1), normalize(name, values))
		}
	}
	return below(key, e, b)
}

// normalize gives the same text to fields that are known to mean the same (RFC 9111, 4.1).
func normalize(name string, values []string) string {
	if name != "Accept-Encoding" && name != "Accept-Language" {
		return strings.Join(values, ", ")
	}
	if len(values) == 1 && !strings.Contains(values[0], ",") {
		return strings.ToLower(strings.Trim(values[0], " \t"))
	}
	// The order is kept, since servers do break ties by it.
	return strings.ToLower(strings.Join(slices.Collect(message.Items(values)), ", "))
}

// varyOf returns the fields that a response depends on, and false if that is not known.
func varyOf(h http.Header) (names []string, ok bool) {
	for name := range message.Items(h["Vary"]) {
		names = append(names, strings.Clone(http.CanonicalHeaderKey(name)))
	}
	if h["Content-Encoding"] != nil {
		names = append(names, "Accept-Encoding") // origins forget to say so
	}
	slices.Sort(names)
	return slices.Compact(names), !slices.Contains(names, "*")
}

// put stores s, unless the resource has changed, or been stored, since s was asked for.
func (q *query) put(s *stored, vary []string) {
	order := q.orderOf(q.key)
	order.RLock()
	defer order.RUnlock()
	if q.changed() {
		return
	}
	ctx, store, key := context.WithoutCancel(q.req.Context()), q.cfg.Store, q.key
	ttl := q.retention(s)
	signpost := func(e *Entry, vary []string) *Entry {
		if e == nil || vary != nil && !slices.Equal(e.vary, vary) {
			// Always a new generation: an old one may have been invalidated meanwhile.
			e = &Entry{generation: rand.Uint64(), vary: vary}
			store.Set(ctx, key, e, max(ttl, signpostTTL))
		}
		return e
	}
	if q.user != "" && !s.shareable() {
		key = q.userKey(signpost(store.Get(ctx, key), nil))
	}
	if vary != nil {
		key = q.variantKey(key, signpost(store.Get(ctx, key), vary))
	}
	if e := store.Get(ctx, key); e == nil || e.stored == nil || !e.received.After(s.requested) || e.received.After(time.Now()) {
		store.Set(ctx, key, &Entry{generation: rand.Uint64(), stored: s}, ttl)
		q.stored.Add(1)
	}
}

// invalidate forgets a resource, and refuses the responses for it that are under way.
func (t *Transport) invalidate(ctx context.Context, key string) {
	order := t.orderOf(key)
	order.Lock()
	t.versions.Of(key).Add(1)
	order.Unlock()
	t.cfg.Store.Delete(ctx, key)
}

var orderSeed = maphash.MakeSeed()

func (t *Transport) orderOf(key string) *sync.RWMutex {
	return &t.orders[maphash.String(orderSeed, key)%uint64(len(t.orders))]
}

func (q *query) changed() bool { return q.versions.Of(q.key).Load() != q.version }
