package exchange

import (
	"context"
	"sync"
	"time"
)

// A Context is a request's context: cancelled when the client goes away, or when
// the handler returns. Most are never asked whether they are done, so the
// machinery for that is built, and the connection watched, on the first asking.
type Context struct {
	parent context.Context

	mu     sync.Mutex
	stream Stream          // nil once the handler has returned
	inner  context.Context // nil until asked for
	cancel context.CancelFunc
}

func (c *Context) init(s Stream) *Context {
	c.parent, c.stream = s.Conn().Context, s
	return c
}

func (c *Context) live() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inner == nil {
		c.inner, c.cancel = context.WithCancel(c.parent)
		if c.stream == nil || c.stream.Watch(c) {
			c.cancel()
		}
	}
	return c.inner
}

// Deadline implements context.Context.
func (c *Context) Deadline() (time.Time, bool) { return c.parent.Deadline() }

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} { return c.live().Done() }

// Err implements context.Context.
func (c *Context) Err() error { return c.live().Err() }

// Value implements context.Context. It lets package context find the inner
// context, which it looks for after calling Done, so that a child needs no
// goroutine to follow this one.
func (c *Context) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	c.mu.Lock()
	ctx := c.inner
	c.mu.Unlock()
	if ctx == nil {
		ctx = c.parent
	}
	return ctx.Value(key)
}

// String keeps a logger that prints the context from reading its fields.
func (c *Context) String() string { return "ramjet request context" }

// Cancel is for the stream that was given c by Watch.
func (c *Context) Cancel() { c.cancel() }

func (c *Context) finish() {
	c.mu.Lock()
	c.stream = nil
	cancel := c.cancel
	c.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}
