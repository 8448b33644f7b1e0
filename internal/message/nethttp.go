package message

import (
	"net/http"
	"strconv"
	"strings"
)

// Map returns the fields as net/http would hold them: without those that its
// requests and responses have a place of their own for, and with one Content-Length.
func (h *Head) Map() http.Header {
	m := make(http.Header, len(h.Fields))
	var values []string // shared by all the fields
	for i, f := range h.Fields {
		name := h.Text(f.Name)
		if !IsCanonical(name) {
			name = http.CanonicalHeaderKey(name)
		}
		if name == "Host" || name == "Transfer-Encoding" {
			continue
		}
		if values == nil {
			values = make([]string, len(h.Fields)-i)
		}
		values[0] = h.Text(f.Value)
		// Names seldom repeat, so one map operation usually does.
		size := len(m)
		if m[name] = values[:1:1]; len(m) == size {
			return h.mapWithRepeats(m)
		}
		values = values[1:]
	}
	return m
}

func (h *Head) mapWithRepeats(m http.Header) http.Header {
	clear(m)
	h.AddTo(&m)
	delete(m, "Host")
	delete(m, "Transfer-Encoding")
	if lengths := m["Content-Length"]; len(lengths) > 1 {
		m["Content-Length"] = lengths[:1:1] // they are known to be equal
	}
	return m
}

// AddTo adds the fields to *m, which it makes if need be.
func (h *Head) AddTo(m *http.Header) {
	for _, f := range h.Fields {
		if *m == nil {
			*m = http.Header{}
		}
		m.Add(h.Text(f.Name), h.Text(f.Value))
	}
}

// TakeTrailer removes the Trailer field from m, and returns its names as the keys of
// a new header, or nil.
func TakeTrailer(m http.Header) (trailer http.Header) {
	lists, ok := m["Trailer"]
	if !ok {
		return nil
	}
	delete(m, "Trailer")
	for _, list := range lists {
		for _, name := range AppendTrailerNames(nil, list) {
			if trailer == nil {
				trailer = http.Header{}
			}
			trailer[name] = nil
		}
	}
	return trailer
}

// AppendTrailerNames appends the canonical names in the value of a Trailer field.
func AppendTrailerNames(names []string, list string) []string {
	for name := range strings.SplitSeq(list, ",") {
		if name = TrimSpace(name); name != "" && !IsFramingField(name) {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names
}

// Proto returns a version's name, as net/http has it.
func Proto(major, minor uint8) string {
	switch [2]uint8{major, minor} {
	case [2]uint8{1, 1}:
		return "HTTP/1.1"
	case [2]uint8{1, 0}:
		return "HTTP/1.0"
	case [2]uint8{2, 0}:
		return "HTTP/2.0"
	}
	return "HTTP/" + strconv.Itoa(int(major)) + "." + strconv.Itoa(int(minor))
}
