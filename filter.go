package ramjet

import (
	"slices"

	"github.com/ramjet/ramjet/internal/filter"
	"github.com/ramjet/ramjet/internal/message"
)

func init() {
	filter.Push = func(c any, f filter.Filter) { c.(*Context).pushFilter(f) }
	filter.Pop = func(c any, finished bool) error { return c.(*Context).popFilter(finished) }
}

// A filtering is a filter that middleware has put before the response. While the Context is
// native it has no writer, and sees only a response that is sent whole.
type filtering struct {
	filter.Filter
	writer *filter.Writer
}

func (c *Context) pushFilter(f filter.Filter) {
	if c.filters = append(c.filters, filtering{Filter: f}); !c.native() {
		c.writeThrough(&c.filters[len(c.filters)-1])
	}
}

func (c *Context) writeThrough(f *filtering) {
	if c.writer.status == 0 { // or else it comes too late
		f.writer = filter.NewWriter(c.writer, f.Filter, c.request.Method)
		c.writer = &trackingWriter{ResponseWriter: f.writer, outer: c.writer, encodes: c.writer.encodes}
	}
}

func (c *Context) popFilter(finished bool) error {
	last := len(c.filters) - 1
	w := c.filters[last].writer
	c.filters[last], c.filters = filtering{}, c.filters[:last]
	if w == nil {
		return nil
	}
	inner := c.writer
	c.writer = inner.outer
	switch {
	case inner.aborted():
		_ = c.writer.begin(inner.status) // which aborts it too, if only that status is to be
	case !finished:
		c.complete = c.complete && c.begun()
	default:
		err := w.Finish()
		if err != nil {
			c.abort()
		}
		return err
	}
	w.Abandon()
	return nil
}

// plain reports whether a piece of a response can go straight to the exchange. If only a
// filter is in the way, c goes over to net/http's types.
func (c *Context) plain() bool {
	if len(c.filters) > 0 {
		c.HTTP()
	}
	return c.native()
}

// misdeclares reports whether a native response has a Content-Length other than size, as one to
// HEAD may. Filters must not take its content for all that there is.
func (c *Context) misdeclares(size int) bool {
	declared, ok := message.ParseLength(c.exchange.Response.Header.Special(message.ContentLength))
	return ok && declared != int64(size)
}

// applyFilters passes a whole native response through the filters, from the innermost.
func (c *Context) applyFilters(status int, defaultType string, content []byte) (int, []byte) {
	h := &c.exchange.Response.Header
	if defaultType != "" && h.Has&message.ContentType == 0 {
		h.Add("Content-Type", defaultType)
	}
	for _, f := range slices.Backward(c.filters) {
		status, content = filter.Apply(f.Filter, h, status, content)
	}
	return status, content
}
