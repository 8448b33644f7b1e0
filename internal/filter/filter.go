// Package filter lets middleware change a response on its way out.
//
// A response that is given whole passes through Filter.Whole, and needs none of net/http's
// types. Any other is written to a [Writer].
package filter

import "io"

// A Header is a response's, natively or as an http.Header. Names must be canonical.
type Header interface {
	Get(name string) string
	Values(name string) []string
	Set(name, value string)
	Add(name, value string)
	Del(name string)
}

// A Filter changes one response. At most one of Whole and Stream is called, once.
type Filter interface {
	// Hold returns how much content is worth holding back in the hope that it is all.
	Hold(h Header, status int) int

	// Whole returns the status and content to send in place of these. It need not mind
	// Content-Length.
	Whole(h Header, status int, content []byte) (int, []byte)

	// Stream is for a response whose content begins with start. It returns the status to
	// send, and what to write the content to in place of w, or nil to leave it as it is.
	Stream(h Header, status int, start []byte, w io.Writer) (int, Encoder)
}

// An Encoder is what a Filter makes of content that streams.
type Encoder interface {
	io.WriteCloser
	Flush() error
}

// A Contested is an http.ResponseWriter whose handler may lose the response to middleware
// further out, which then answers in its place.
type Contested interface {
	// ClaimResponse makes the response the handler's if it still can be, and reports whether it is.
	ClaimResponse() bool
}

// Push and Pop put a filter before the response of a *ramjet.Context, and take it away. Pop
// sends what the filter holds if finished, and otherwise drops it. Package ramjet sets them,
// so that filters are no part of its API.
var (
	Push func(c any, f Filter)
	Pop  func(c any, finished bool) error
)
