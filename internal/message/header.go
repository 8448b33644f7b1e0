package message

import (
	"net/http"
	"slices"
)

// A Kind marks a field that the protocols treat specially. Kinds are bits, so a
// Kind is also a set of them. An ordinary field's is 0.
type Kind uint8

// The special fields.
const (
	Connection Kind = 1 << iota
	ContentEncoding
	ContentLength
	ContentType
	Date
	Trailer
	TransferEncoding
)

// KindOf returns the kind of a name in canonical form.
func KindOf(name string) Kind {
	switch name {
	case "Connection":
		return Connection
	case "Content-Encoding":
		return ContentEncoding
	case "Content-Length":
		return ContentLength
	case "Content-Type":
		return ContentType
	case "Date":
		return Date
	case "Trailer":
		return Trailer
	case "Transfer-Encoding":
		return TransferEncoding
	}
	return 0
}

// A Line is a field to send. Its name is a token and its value is clean.
type Line struct {
	Name, Value string
	Kind        Kind
}

// A Header is a list of fields to send.
type Header struct {
	Lines []Line

	// Has is the special fields that were given, if only with no value, which
	// is how a handler keeps the server from adding one.
	Has Kind

	// names spares Set a search of a long list. It has at least the names of the
	// first indexed lines, so only Del and Reset may remove any of those.
	names   map[string]struct{}
	indexed int
}

// maxScanned is the most lines that Set searches one by one.
const maxScanned = 64

// Add appends a field. name must be a token.
func (h *Header) Add(name, value string) {
	kind := KindOf(name)
	h.Has |= kind
	h.Lines = append(h.Lines, Line{name, CleanValue(value), kind})
}

// Set replaces the fields with exactly this name.
func (h *Header) Set(name, value string) {
	if len(h.Lines) <= maxScanned || h.mayHave(name) {
		h.Del(name)
	}
	h.Add(name, value)
}

func (h *Header) mayHave(name string) bool {
	if h.names == nil {
		h.names = map[string]struct{}{}
	}
	for ; h.indexed < len(h.Lines); h.indexed++ {
		h.names[h.Lines[h.indexed].Name] = struct{}{}
	}
	_, found := h.names[name]
	return found
}

// Values returns the values of the fields with exactly this name.
func (h *Header) Values(name string) (values []string) {
	for i := range h.Lines {
		if h.Lines[i].Name == name {
			values = append(values, h.Lines[i].Value)
		}
	}
	return values
}

// Del removes the fields with exactly this name.
func (h *Header) Del(name string) {
	for i := range h.Lines {
		if h.Lines[i].Name == name {
			h.Has &^= h.Lines[i].Kind
			before := len(h.Lines)
			h.Lines = slices.DeleteFunc(h.Lines, func(l Line) bool { return l.Name == name })
			h.indexed = max(0, h.indexed-(before-len(h.Lines)))
			return
		}
	}
}

// Get returns the first value of the field with exactly this name, or "".
func (h *Header) Get(name string) string {
	for i := range h.Lines {
		if h.Lines[i].Name == name {
			return h.Lines[i].Value
		}
	}
	return ""
}

// Special returns the first value of a special field, or "".
func (h *Header) Special(kind Kind) string {
	if h.Has&kind != 0 {
		for i := range h.Lines {
			if h.Lines[i].Kind == kind {
				return h.Lines[i].Value
			}
		}
	}
	return ""
}

// Reset empties h and keeps its list for reuse.
func (h *Header) Reset() {
	if len(h.Lines) > 0 {
		clear(h.Lines)
		h.Lines = h.Lines[:0]
	}
	if h.Has = 0; h.names != nil {
		h.names, h.indexed = nil, 0
	}
}

// A Response is the head of a response to send.
type Response struct {
	Status int
	Header Header

	// Length is sent in place of any Content-Length in Header; -1 if unknown.
	Length int64

	// Type, if not empty, is a clean Content-Type. Header then has none.
	Type string
}

// BodyAllowed reports whether a response with this status can have content
// (RFC 9110, 6.4.1).
func BodyAllowed(status int) bool {
	return status >= 200 && status != 204 && status != 304
}

// IsInterim reports whether status is that of a response which another follows.
func IsInterim(status int) bool { return status < 200 && status != http.StatusSwitchingProtocols }
