package cache

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// A hit is a stored response as the shortcut gives it at one age.
type hit struct {
	layer.Hit
	age string
}

// shortcut is a layer.Shortcut. What it does not answer is looked up again, so it is only for
// a store in memory.
func (t *Transport) shortcut(ctx context.Context, resource string) *layer.Hit {
	q := query{Transport: t, override: overrideOf(ctx), key: t.scoped(resource)}
	if q.bypass || ctx.Err() != nil || layer.Debugging(ctx, t.cfg.Logger) {
		return nil
	}
	now := time.Now()
	m, _ := q.find(ctx, now)
	if m.stored == nil || q.judge(m.stored, now) != useFresh {
		return nil
	}
	t.hits.Add(1)
	h := m.lastHit.Load()
	if age := m.ageText(now); h == nil || h.age != age {
		q.req = (&http.Request{Method: http.MethodGet}).WithContext(ctx)
		h = &hit{layer.Hit{Head: headOf(q.respond(m.stored, now, hitStatus).Header), Content: m.body, Status: m.status, Major: m.major, Minor: m.minor}, age}
		m.lastHit.Store(h)
	}
	return &h.Hit
}

func headOf(h http.Header) message.Head {
	var text []byte
	fields := make([]message.Field, 0, len(h))
	add := func(s string) message.Span {
		text = append(text, s...)
		return message.NewSpan(len(text)-len(s), len(text))
	}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			fields = append(fields, message.Field{Name: add(name), Value: add(value)})
		}
	}
	return message.Frozen(slices.Clone(text), fields)
}
