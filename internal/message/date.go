package message

import (
	"net/http"
	"sync/atomic"
	"time"
)

// A DateCache gives the value of the Date field without reading the clock. An
// entry expires by a timer, so an idle server has none running.
type DateCache struct{ current atomic.Pointer[string] }

// Now returns the current time in the form of RFC 9110, 5.6.7.
func (c *DateCache) Now() string {
	if date := c.current.Load(); date != nil {
		return *date
	}
	return c.refresh()
}

func (c *DateCache) refresh() string {
	now := time.Now()
	date := now.UTC().Format(http.TimeFormat)
	if c.current.CompareAndSwap(nil, &date) {
		time.AfterFunc(time.Second-time.Duration(now.Nanosecond()), func() { c.current.Store(nil) })
	}
	return date
}
