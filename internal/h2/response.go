package h2

import (
	"net/http"

	"github.com/ramjet/ramjet/internal/message"
)

// Exhausted reports whether a client has so few stream ids left that it should move
// to another connection. There is room for every stream already promised.
func (c *Conn[T]) Exhausted() bool { return c.lastOwnID > maxStreamID-1<<20 }

// Fits reports whether r is within the peer's limit on a header list (RFC 9113,
// 6.5.2). A peer may end the whole connection over one that is not.
func (c *Conn[T]) Fits(r *message.Outgoing) bool {
	const overhead = 32
	size := len(":method:authority:path:schemehttp") + 4*overhead + len(r.Method) + len(r.Authority) + len(r.Target)
	for i := range r.Header.Lines {
		size += len(r.Header.Lines[i].Name) + len(r.Header.Lines[i].Value) + overhead
	}
	return int64(size) <= int64(c.peerMaxList)
}

// WriteRequest opens s, as a client, and queues its head.
func (c *Conn[T]) WriteRequest(s *Stream[T], r *message.Outgoing, end bool) {
	c.lastOwnID = (c.lastOwnID + 1) | 1
	c.add(s, c.lastOwnID)
	c.replies++ // callers that give up leave their heads behind, so no limit on streams bounds these
	start := c.beginBlock()
	c.out = c.encoder.Field(c.out, ":method", r.Method)
	c.out = c.encoder.Field(c.out, ":authority", r.Authority)
	if r.Method != http.MethodConnect {
		c.out = c.encoder.Scheme(c.out, r.Secure)
		c.out = c.encoder.Field(c.out, ":path", r.Target)
	}
	c.appendLines(&r.Header, 0)
	if r.SendsLength() {
		c.out = c.encoder.ContentLength(c.out, r.Length)
	}
	c.endBlock(s, start, end)
}

// ReadResponse is like ReadRequest for a client (RFC 9113, 8.3.2). The response may
// be interim. After an error the caller resets the stream with its code.
func (c *Conn[T]) ReadResponse(r *message.Reply, e *Event[T], method string) *Error {
	r.Head, c.Head = c.Head, r.Head
	r.Major, r.ContentLength = 2, -1
	tags := c.decoder.Tags
	if e.TooLarge {
		return errListSize
	}
	if len(tags) == 0 || tags[0] != tagStatus {
		return errPseudo
	}
	status, _ := message.ParseLength(r.View(r.Fields[0].Value)) // 0 if it is no number
	if r.Status = int(status); r.Fields[0].Value.Len() != 3 || status < 100 || status == http.StatusSwitchingProtocols {
		return errPseudo
	}
	for i, tag := range tags[1:] {
		f := r.Fields[i+1]
		f.Value = trim(r.Buf, f.Value)
		switch r.Fields[i] = f; {
		case tag < firstRegular:
			return errField
		case tag == tagContentEncoding:
			r.Encoded = true
		case tag == tagContentLength:
			if !setLength(&r.ContentLength, r.View(f.Value)) {
				return errLength
			}
		}
	}
	r.Fields = r.Fields[:len(tags)-1]
	if r.Interim() {
		if c.spend(); e.End {
			return errDataFirst
		}
		return nil
	}

	s := e.Stream
	s.hasHead, s.expected = true, r.ContentLength
	if method == http.MethodHead || !message.BodyAllowed(r.Status) {
		r.Bodiless, s.expected = true, 0
	}
	if e.End {
		if s.expected > 0 {
			return errLength
		}
		c.endReceiving(s)
	}
	if method != http.MethodHead && (e.End || r.Bodiless) {
		r.ContentLength = 0
	}
	return nil
}
