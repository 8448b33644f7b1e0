// Package message holds HTTP heads in a form that every protocol version
// shares, and the rules of RFC 9110 for the text in them.
package message

import "github.com/ramjet/ramjet/internal/view"

// A Span is the range [Start, End) of a head's bytes.
type Span struct{ Start, End uint32 }

// NewSpan returns the span of buf[start:end].
func NewSpan(start, end int) Span { return Span{uint32(start), uint32(end)} }

// Len returns the number of bytes in s.
func (s Span) Len() int { return int(s.End - s.Start) }

// Of returns the bytes of buf that s covers.
func (s Span) Of(buf []byte) []byte { return buf[s.Start:s.End] }

// A Field is a received header field.
type Field struct{ Name, Value Span }

// A Head is a received head, parsed in place. Buf belongs to the connection and
// is reused; strings from Text are not.
type Head struct {
	Buf    []byte
	Fields []Field
	text   string // a copy of Buf, made on demand
}

// Frozen returns a head whose bytes will never change, and so need no copy.
func Frozen(buf []byte, fields []Field) Head { return Head{buf, fields, view.String(buf)} }

// Text returns s as a string that is valid for ever. The first call copies the
// head, and the others slice that copy.
func (h *Head) Text(s Span) string {
	if s.Start == s.End {
		return ""
	}
	if h.text == "" {
		h.text = string(h.Buf)
	}
	return h.text[s.Start:s.End]
}

// Detach makes the head independent of the buffer that it was parsed in. Buf must not be
// written to afterwards.
func (h *Head) Detach() { h.Buf = view.Bytes(h.Text(NewSpan(0, len(h.Buf)))) }

// View returns s as a string that is valid only as long as Buf.
func (h *Head) View(s Span) string { return view.String(s.Of(h.Buf)) }

// Find returns the index of the first field at or after from that has the given
// name in any case, or -1.
func (h *Head) Find(name string, from int) int {
	if name == "" {
		return -1
	}
	size, last := uint32(len(name)), name[len(name)-1]|0x20
	for i, f := range h.Fields[from:] {
		// Names tend to share their beginnings, so the last byte tells more.
		if s := f.Name; s.End-s.Start == size && h.Buf[s.End-1]|0x20 == last {
			if found := h.View(s); found == name || EqualFold(found, name) {
				return from + i
			}
		}
	}
	return -1
}

// Get returns the first value of the named field, valid for ever, or "".
func (h *Head) Get(name string) string {
	if i := h.Find(name, 0); i >= 0 {
		return h.Text(h.Fields[i].Value)
	}
	return ""
}

// A Request is a request's head.
type Request struct {
	Head

	// KnownMethod is the method if it is a standard one, which spares a copy.
	KnownMethod string
	MethodSpan  Span

	Target Span // as sent
	Path   Span // escaped; empty if the target has none
	Query  Span // without the "?"
	Host   Span // from the target, else from the Host field

	ContentLength int64 // -1 if unknown
	Major, Minor  uint8
	Chunked       bool
	Unended       bool // in HTTP/2: frames follow, if only trailers after a length of 0
	Close         bool // the client will send no further request
	Continue      bool // the client waits for 100 (Continue)
}

// Reset empties r and keeps its slices for reuse.
func (r *Request) Reset() {
	buf, fields := r.Buf[:0], r.Fields[:0]
	*r = Request{}
	r.Buf, r.Fields = buf, fields
}

// Method returns the method, valid for ever.
func (r *Request) Method() string {
	if r.KnownMethod != "" {
		return r.KnownMethod
	}
	return r.Text(r.MethodSpan)
}

// KnownMethod returns a constant equal to method, or "" for an unusual one.
func KnownMethod(method []byte) string {
	switch string(method) {
	case "GET":
		return "GET"
	case "POST":
		return "POST"
	case "PUT":
		return "PUT"
	case "HEAD":
		return "HEAD"
	case "PATCH":
		return "PATCH"
	case "DELETE":
		return "DELETE"
	case "OPTIONS":
		return "OPTIONS"
	case "CONNECT":
		return "CONNECT"
	}
	return ""
}
