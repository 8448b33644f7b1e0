package message

import "strings"

// MatchesETag reports whether an If-None-Match names etag, by weak comparison (RFC 9110,
// 13.1.2). A tag may have commas in it.
func MatchesETag(list, etag string) bool {
	if TrimSpace(list) == "*" {
		return true
	}
	etag = strings.TrimPrefix(etag, "W/")
	for etag != "" {
		list = strings.TrimPrefix(strings.TrimLeft(list, " \t,"), "W/")
		end := strings.IndexByte(list, ',')
		if strings.HasPrefix(list, `"`) {
			end = strings.IndexByte(list[1:], '"') + 2
		}
		if end < 0 {
			return TrimSpace(list) == etag
		}
		if TrimSpace(list[:end]) == etag {
			return true
		}
		list = list[end:]
	}
	return false
}

// ParseRange returns the part [start, end) of size bytes that a Range asks for (RFC 9110,
// 14.1.2), which is empty if it cannot be satisfied. ok is false unless the field is a
// single valid range of bytes, and there are some.
func ParseRange(field string, size int64) (start, end int64, ok bool) {
	unit, spec, _ := strings.Cut(field, "=")
	from, to, hasDash := strings.Cut(TrimSpace(spec), "-")
	first, hasFirst := ParseLength(from)
	last, hasLast := ParseLength(to)
	switch {
	case !EqualFold(unit, "bytes") || !hasDash || size == 0:
	case from == "" && hasLast:
		return max(size-last, 0), size, true
	case hasFirst && to == "":
		return min(first, size), size, true
	case hasFirst && hasLast && first <= last:
		return min(first, size), min(last, size-1) + 1, true
	}
	return 0, 0, false
}
