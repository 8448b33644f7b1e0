package message

import (
	"strconv"
	"strings"
)

// Weight returns how much an Accept-Encoding wants a coding, from 0 to 1 (RFC 9110, 12.5.3).
// A weight that is malformed counts as 0.
func Weight(accept []string, coding string) float64 {
	wildcard := 0.0
	for item := range Items(accept) {
		name, params, _ := strings.Cut(item, ";")
		name = TrimSpace(name)
		if name == "*" {
			wildcard = parseWeight(params)
		} else if EqualFold(name, coding) || coding == "gzip" && EqualFold(name, "x-gzip") {
			return parseWeight(params)
		}
	}
	return wildcard
}

func parseWeight(params string) float64 {
	for param := range strings.SplitSeq(params, ";") {
		if name, value, _ := strings.Cut(param, "="); EqualFold(TrimSpace(name), "q") {
			if q, err := strconv.ParseFloat(TrimSpace(value), 64); err == nil && q >= 0 && q <= 1 {
				return q
			}
			return 0
		}
	}
	return 1
}
