package h2

import (
	"net/http"
	"slices"

	"github.com/ramjet/ramjet/internal/hpack"
	"github.com/ramjet/ramjet/internal/message"
)

// ReadRequest moves the fields of a Headers event into r, which has been reset and
// whose slices c takes in exchange, and interprets them (RFC 9113, 8.3.1). An error
// means that the stream is to be refused with its code.
func (c *Conn[T]) ReadRequest(r *message.Request, e *Event[T]) (urgency uint8, err *Error) {
	r.Head, c.Head = c.Head, r.Head
	r.Major, r.ContentLength = 2, -1

	tags := c.decoder.Tags
	var pseudo [firstRegular]message.Span
	var seen uint
	n := 0
	for ; n < len(tags) && tags[n] < firstRegular; n++ {
		if tags[n] == tagMalformed {
			return 0, errField
		}
		if seen&(1<<tags[n]) != 0 {
			return 0, errPseudo
		}
		seen |= 1 << tags[n]
		pseudo[tags[n]] = r.Fields[n].Value
	}
	r.MethodSpan, r.Target, r.Host = pseudo[tagMethod], pseudo[tagPath], pseudo[tagAuthority]
	r.KnownMethod = message.KnownMethod(r.MethodSpan.Of(r.Buf))
	if r.KnownMethod == http.MethodConnect {
		if r.Target = r.Host; seen != 1<<tagMethod|1<<tagAuthority || r.Host.Len() == 0 {
			return 0, errPseudo // RFC 9113, 8.5
		}
	} else if seen&^(1<<tagAuthority) != 1<<tagMethod|1<<tagScheme|1<<tagPath {
		return 0, errPseudo
	}
	if !r.SplitTarget() {
		return 0, errTarget
	}
	if urgency, err = readFields(r, n, tags[n:]); err != nil {
		return 0, err
	}
	if c.early.id == e.ID {
		urgency = c.early.urgency
	}
	if r.Unended = !e.End; e.End {
		if r.ContentLength > 0 {
			return 0, errLength
		}
		r.ContentLength = 0
	}
	r.Continue = r.Continue && r.ContentLength != 0
	return urgency, nil
}

// Method returns the method of a Headers event that is TooLarge, if it is a usual
// one and came before the limit.
func (c *Conn[T]) Method() string {
	if i := slices.Index(c.decoder.Tags, tagMethod); i >= 0 {
		return message.KnownMethod(c.Head.Fields[i].Value.Of(c.Head.Buf))
	}
	return ""
}

// readFields interprets the regular fields, which start at index first, and leaves
// only those in r.Fields.
func readFields(r *message.Request, first int, tags []hpack.Tag) (urgency uint8, _ *Error) {
	urgency = DefaultUrgency
	fields, kept := r.Fields[first:], r.Fields[:0]
	cookie := -1
	for i, tag := range tags {
		f := fields[i]
		f.Value = trim(r.Buf, f.Value)
		switch value := r.View(f.Value); tag {
		case tagOther, tagContentEncoding:
		case tagContentLength:
			if !setLength(&r.ContentLength, value) {
				return 0, errLength
			}
		case tagCookie:
			if cookie >= 0 {
				kept[cookie].Value = joinCookie(r, kept[cookie].Value, f.Value)
				continue
			}
			cookie = len(kept)
		case tagExpect:
			if message.HasToken(value, "100-continue") {
				r.Continue = true
				continue // it is ours to answer, and net/http hides it too
			}
		case tagHost:
			if r.Host.Len() == 0 {
				r.Host = f.Value
			} else if !message.EqualFold(r.View(r.Host), value) {
				return 0, errTarget
			}
		case tagPriority:
			urgency = parseUrgency(value)
		default:
			return 0, errField // malformed, or a pseudo-header out of place
		}
		kept = append(kept, f)
	}
	r.Fields = kept
	return urgency, nil
}

// trim drops white space around a value. RFC 9113, 8.2.1 forbids it, but clients
// send it, and without it the value is what HTTP/1 would have given.
func trim(buf []byte, s message.Span) message.Span {
	for s.Start < s.End && message.IsSpace(buf[s.Start]) {
		s.Start++
	}
	for s.Start < s.End && message.IsSpace(buf[s.End-1]) {
		s.End--
	}
	return s
}

// joinCookie adds a crumb to a cookie (RFC 9113, 8.2.3). The joined value is built
// at the end of r.Buf, where later crumbs can be appended to it.
func joinCookie(r *message.Request, joined, crumb message.Span) message.Span {
	if int(joined.End) != len(r.Buf) {
		start := len(r.Buf)
		r.Buf = append(r.Buf, joined.Of(r.Buf)...)
		joined.Start = uint32(start)
	}
	r.Buf = append(append(r.Buf, "; "...), crumb.Of(r.Buf)...)
	joined.End = uint32(len(r.Buf))
	return joined
}
