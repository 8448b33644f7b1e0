package message

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/ramjet/ramjet/internal/view"
)

// Classes of byte.
const (
	tokenByte = 1 << iota // RFC 9110, 5.6.2
	upperByte
	lowerByte
	hostByte // RFC 3986, 3.2.2, with the port's colon and a literal's brackets
)

var classes = func() (t [256]uint8) {
	for c := range 256 {
		switch {
		case 'A' <= c && c <= 'Z':
			t[c] = tokenByte | hostByte | upperByte
		case 'a' <= c && c <= 'z':
			t[c] = tokenByte | hostByte | lowerByte
		case '0' <= c && c <= '9':
			t[c] = tokenByte | hostByte
		}
	}
	for _, c := range "!#$%&'*+-.^_`|~" {
		t[c] |= tokenByte
	}
	for _, c := range "!$%&'()*+,-.:;=[]_~" {
		t[c] |= hostByte
	}
	return t
}()

// TokenEnd returns the index of the first byte of b at or after i that cannot be
// part of a token, or len(b).
func TokenEnd(b []byte, i int) int {
	for ; i+4 <= len(b); i += 4 {
		q := b[i : i+4 : i+4]
		if classes[q[0]]&classes[q[1]]&classes[q[2]]&classes[q[3]]&tokenByte == 0 {
			break
		}
	}
	for i < len(b) && classes[b[i]]&tokenByte != 0 {
		i++
	}
	return i
}

// IsToken reports whether s is a valid method or field name.
func IsToken(s string) bool { return s != "" && TokenEnd(view.Bytes(s), 0) == len(s) }

// IsHost reports whether b has only bytes that a host and port may have.
func IsHost(b []byte) bool {
	all := uint8(hostByte)
	for _, c := range b {
		all &= classes[c]
	}
	return all != 0
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// IndexBelow returns the index of the first byte of b at or after i that is
// below limit or is DEL, or len(b). It looks at eight bytes at a time. limit is
// at most 0x80.
func IndexBelow(b []byte, i int, limit byte) int {
	limits := ones * uint64(limit)
	for ; i+8 <= len(b); i += 8 {
		// Subtracting sets the high bit of a byte that is too small, and adding
		// one sets that of DEL. A borrow can only mark bytes after a true match.
		w := binary.LittleEndian.Uint64(b[i : i+8 : i+8])
		if found := ((w - limits) | (w&^highs + ones)) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(b) && b[i] >= limit && b[i] != 0x7f {
		i++
	}
	return i
}

// ValueEnd returns the index of the first byte of b at or after i that a field's
// value cannot have (RFC 9110, 5.5), or len(b).
func ValueEnd(b []byte, i int) int {
	for {
		if i = IndexBelow(b, i, ' '); i == len(b) || b[i] != '\t' {
			return i
		}
		i++
	}
}

// IsValue reports whether s can be a field's value.
func IsValue(s string) bool { return ValueEnd(view.Bytes(s), 0) == len(s) }

// Canonicalize gives a token the form "Content-Type", in place.
func Canonicalize(name []byte) {
	wrong := uint8(lowerByte)
	for i, c := range name {
		if classes[c]&wrong != 0 {
			name[i] = c ^ 0x20
		}
		if wrong = upperByte; c == '-' {
			wrong = lowerByte
		}
	}
}

// EqualFold compares two strings, ignoring the case of ASCII letters only.
func EqualFold(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if x, y := a[i], b[i]; x != y && (x^y != 0x20 || classes[x]&(upperByte|lowerByte) == 0) {
			return false
		}
	}
	return true
}

// HasToken reports whether the comma-separated list has token, in any case.
func HasToken(list, token string) bool {
	for list != "" {
		var item string
		item, list, _ = strings.Cut(list, ",")
		if EqualFold(TrimSpace(item), token) {
			return true
		}
	}
	return false
}

// Items yields the members of a comma-separated field.
func Items(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for item := range strings.SplitSeq(line, ",") {
				if item = TrimSpace(item); item != "" && !yield(item) {
					return
				}
			}
		}
	}
}

// HasItem is HasToken for the lines of a field.
func HasItem(lines []string, token string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return HasToken(line, token) })
}

// TrimSpace removes spaces and tabs from both ends of s.
func TrimSpace(s string) string {
	for s != "" && IsSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && IsSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

// IsSpace reports whether c is optional white space (RFC 9110, 5.6.3).
func IsSpace(c byte) bool { return c == ' ' || c == '\t' }

// IsCanonical reports whether name is a token in the form "Content-Type".
func IsCanonical(name string) bool {
	wrong := uint8(lowerByte)
	for i := range len(name) {
		c := name[i]
		if classes[c]&(tokenByte|wrong) != tokenByte {
			return false
		}
		wrong = upperByte
		if c == '-' {
			wrong = lowerByte
		}
	}
	return name != ""
}

// CleanValue makes value safe to send: CR, LF and the other control bytes but tab
// become spaces (RFC 9110, 5.5), and white space at the ends is dropped.
func CleanValue(value string) string {
	if !IsValue(value) {
		b := []byte(value)
		for i := ValueEnd(b, 0); i < len(b); i = ValueEnd(b, i) {
			b[i] = ' '
		}
		value = string(b)
	}
	return TrimSpace(value)
}

// ParseLength reads a Content-Length: digits only, within 63 bits.
func ParseLength(s string) (n int64, ok bool) {
	for i := range len(s) {
		digit := int64(s[i]) - '0'
		if digit < 0 || digit > 9 || i >= 18 && n > (1<<63-1-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, s != ""
}

// HexDigit returns the value of c, or -1.
func HexDigit(c byte) int {
	switch {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return int(c|0x20-'a') + 10
	}
	return -1
}

// ValidEscapes reports whether two hex digits follow every "%" in s.
func ValidEscapes(s string) bool {
	for {
		i := strings.IndexByte(s, '%')
		if i < 0 {
			return true
		}
		if i+2 >= len(s) || HexDigit(s[i+1]) < 0 || HexDigit(s[i+2]) < 0 {
			return false
		}
		s = s[i+3:]
	}
}

// IsFramingField reports whether name is one of the fields that delimit a
// message, and so cannot be a trailer (RFC 9110, 6.5.1).
func IsFramingField(name string) bool {
	return EqualFold(name, "Content-Length") || EqualFold(name, "Transfer-Encoding") || EqualFold(name, "Trailer")
}

// IsLowerToken reports whether s is a token with no capital letters.
func IsLowerToken(s string) bool {
	for i := range len(s) {
		if classes[s[i]]&(tokenByte|upperByte) != tokenByte {
			return false
		}
	}
	return s != ""
}
