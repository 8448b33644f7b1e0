package hpack

import (
	"hash/maphash"
	"strconv"

	"github.com/ramjet/ramjet/internal/view"
)

// An Encoder encodes header blocks. Call Begin at the start of each.
type Encoder struct {
	// Names are stored as they were given, so that finding them again takes no
	// change of case. The peer has them in lower case, at the same size.
	table table

	// recent finds a field's entry by its hash. A slot holds the low bits of the
	// entry's serial number. It is only a hint: the entry is always compared.
	recent [128]uint16

	resized  bool // the peer has yet to learn of the capacity
	smallest int  // that the capacity has been since it last did
	name     []byte
}

// Init readies e.
func (e *Encoder) Init() {
	*e = Encoder{}
	e.table.capacity = DefaultTableSize
}

// SetTableSize sets the size of the table, which the peer must have allowed.
func (e *Encoder) SetTableSize(size int) {
	if size == e.table.capacity {
		return
	}
	if !e.resized || size < e.smallest {
		e.smallest = size
	}
	e.resized = true
	e.table.setCapacity(size)
}

// Begin appends what must come first in a block (RFC 7541, 4.2).
func (e *Encoder) Begin(dst []byte) []byte {
	if !e.resized {
		return dst
	}
	e.resized = false
	if e.smallest < e.table.capacity {
		dst = appendInteger(dst, 0x20, 5, e.smallest)
	}
	return appendInteger(dst, 0x20, 5, e.table.capacity)
}

// Indexes in the static table.
const (
	httpIndex          = 6
	httpsIndex         = 7
	status200Index     = 8
	contentLengthIndex = 28
)

// Scheme appends the :scheme field.
func (e *Encoder) Scheme(dst []byte, secure bool) []byte {
	if secure {
		return append(dst, 0x80|httpsIndex)
	}
	return append(dst, 0x80|httpIndex)
}

// Status appends the :status field.
func (e *Encoder) Status(dst []byte, status int) []byte {
	if status == 200 {
		return append(dst, 0x80|status200Index)
	}
	digits := [3]byte{byte('0' + status/100), byte('0' + status/10%10), byte('0' + status%10)}
	for i := status200Index; static[i].name == ":status"; i++ {
		if static[i].value == string(digits[:]) {
			return append(dst, 0x80|byte(i))
		}
	}
	return append(append(dst, status200Index, byte(len(digits))), digits[:]...)
}

// ContentLength appends that field, which changes too often to be worth an entry.
func (e *Encoder) ContentLength(dst []byte, n int64) []byte {
	dst = append(appendInteger(dst, 0, 4, contentLengthIndex), 0)
	start := len(dst)
	dst = strconv.AppendInt(dst, n, 10)
	dst[start-1] = byte(len(dst) - start)
	return dst
}

var seed = maphash.MakeSeed()

// Field appends a field. Its name, which is not empty, is sent in lower case.
func (e *Encoder) Field(dst []byte, name, value string) []byte {
	slot := (maphash.String(seed, value) + uint64(len(name))*0x9e + uint64(name[len(name)-1])*2) % uint64(len(e.recent))
	ages := [2]uint16{uint16(e.table.added) - e.recent[slot], uint16(e.table.added) - e.recent[slot^1]}
	for _, age := range ages {
		if f := e.table.get(uint64(age)); f != nil &&
			view.String(e.table.text[f.split:f.end]) == value && view.String(e.table.text[f.start:f.split]) == name {
			return appendInteger(dst, 0x80, 7, len(static)+int(age))
		}
	}

	e.name = append(e.name[:0], name...)
	for i, c := range e.name {
		if 'A' <= c && c <= 'Z' {
			e.name[i] = c | 0x20
		}
	}
	lower := view.String(e.name)
	index := staticNames[lower]
	for i := index; i > 0 && i < len(static) && static[i].name == lower; i++ {
		if static[i].value == value && !isSecret(lower) {
			return append(dst, 0x80|byte(i))
		}
	}
	switch {
	case isSecret(lower):
		dst = appendInteger(dst, 0x10, 4, index)
	case isVolatile(lower) || len(name)+len(value)+entryOverhead > e.table.capacity/4:
		dst = appendInteger(dst, 0, 4, index)
	default:
		dst = appendInteger(dst, 0x40, 6, index)
		e.table.add(name, value, 0)
		if ages[1] > ages[0] {
			slot ^= 1
		}
		e.recent[slot] = uint16(e.table.added)
	}
	if index == 0 {
		dst = appendString(dst, lower)
	}
	return appendString(dst, value)
}

// isSecret reports whether the size of a block could be used to guess the field's
// value, were it in a table (RFC 7541, 7.1.3).
func isSecret(name string) bool {
	return name == "set-cookie" || name == "cookie" || name == "authorization" || name == "proxy-authorization"
}

// isVolatile reports whether a field would only push useful entries out.
func isVolatile(name string) bool {
	switch name {
	case ":path", "age", "content-length", "content-range", "etag", "last-modified", "location", "traceparent", "x-request-id":
		return true
	}
	return false
}

// staticNames has the first index of each name in the static table.
var staticNames = func() map[string]int {
	names := map[string]int{}
	for i := len(static) - 1; i > 0; i-- {
		names[static[i].name] = i
	}
	return names
}()

func appendInteger(dst []byte, flags byte, prefix uint, n int) []byte {
	mask := 1<<prefix - 1
	if n < mask {
		return append(dst, flags|byte(n))
	}
	dst = append(dst, flags|byte(mask))
	for n -= mask; n >= 0x80; n >>= 7 {
		dst = append(dst, byte(n)|0x80)
	}
	return append(dst, byte(n))
}

func appendString(dst []byte, s string) []byte {
	if n := encodedLength(s); n < len(s) {
		return appendEncoded(appendInteger(dst, 0x80, 7, n), s)
	}
	return append(appendInteger(dst, 0, 7, len(s)), s...)
}
