package h1

import (
	"bytes"

	"github.com/ramjet/ramjet/internal/message"
)

// lines remembers how far a head has been read, so that one which arrives a
// byte at a time still costs time in proportion to its size.
type lines struct {
	next     int // where the first unparsed line starts
	searched int // there is no LF between next and here
}

// stalled reports whether what has come since the last attempt cannot have
// completed a line.
func (l *lines) stalled(buf []byte) bool {
	if l.searched == 0 || bytes.IndexByte(buf[l.searched:], '\n') >= 0 {
		return false
	}
	l.searched = len(buf)
	return true
}

// fail ends an attempt at the line that starts at start. Only a whole line is
// judged, which keeps the verdict independent of how the input was split.
func (l *lines) fail(buf []byte, start int, err *Error) *Error {
	if l.next = start; bytes.IndexByte(buf[start:], '\n') >= 0 {
		return err
	}
	l.searched = len(buf)
	return nil
}

// lineEnd returns the index after the line ending at buf[i], or 0 if there is
// none. RFC 9112, 2.2 allows a bare LF here.
func lineEnd(buf []byte, i int) int {
	switch {
	case i+1 < len(buf) && buf[i] == '\r' && buf[i+1] == '\n':
		return i + 2
	case i < len(buf) && buf[i] == '\n':
		return i + 1
	}
	return 0
}

// fields appends field lines to h (RFC 9112, 5). It returns the index after the
// empty line that ends them, or 0 if that has not come yet.
func (l *lines) fields(h *message.Head, buf []byte) (int, *Error) {
	for start := l.next; ; {
		if end := lineEnd(buf, start); end != 0 {
			return end, nil
		}
		colon := message.TokenEnd(buf, start)
		if colon == start || colon == len(buf) || buf[colon] != ':' {
			if start < len(buf) && message.IsSpace(buf[start]) {
				return 0, l.fail(buf, start, errFolded)
			}
			return 0, l.fail(buf, start, errFieldName)
		}
		from := colon + 1
		for from < len(buf) && message.IsSpace(buf[from]) {
			from++
		}
		to := message.IndexBelow(buf, from, ' ')
		if to < len(buf) && buf[to] == '\t' {
			to = message.ValueEnd(buf, to)
		}
		next := lineEnd(buf, to)
		if next == 0 {
			return 0, l.fail(buf, start, errFieldValue)
		}
		for to > from && message.IsSpace(buf[to-1]) {
			to--
		}
		h.Fields = append(h.Fields, message.Field{Name: message.NewSpan(start, colon), Value: message.NewSpan(from, to)})
		start = next
	}
}
