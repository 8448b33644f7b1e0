// Package cachecontrol parses the Cache-Control field (RFC 9111, 5.2; RFC 5861).
package cachecontrol

import (
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/message"
)

// A Directive is one directive, or a set of them.
type Directive uint16

// The directives that are understood.
const (
	MaxAge Directive = 1 << iota
	SMaxAge
	MaxStale
	MinFresh
	StaleWhileRevalidate
	StaleIfError
	NoCache
	NoStore
	Public
	Private
	MustRevalidate
	ProxyRevalidate
	MustUnderstand
	OnlyIfCached
)

// Forever is the longest span that the field can give (RFC 9111, 1.2.2).
const Forever = (1 << 31) * time.Second

// Directives are those of a request or a response. A span is 0 if its directive is
// absent or its argument invalid.
type Directives struct {
	Given Directive

	MaxAge, SMaxAge, MaxStale, MinFresh time.Duration
	StaleWhileRevalidate, StaleIfError  time.Duration
}

// Has reports whether any of set was given.
func (d *Directives) Has(set Directive) bool { return d.Given&set != 0 }

// Parse reads the lines of the field. Of a repeated directive the first counts.
// no-cache and private with a list of fields count as if they had none.
func Parse(lines []string) (d Directives) {
	for _, line := range lines {
		for line != "" {
			var item string
			item, line = nextItem(line)
			name, argument, hasArgument := strings.Cut(item, "=")
			directive, span := d.find(message.TrimSpace(name))
			if span != nil && !d.Has(directive) {
				if *span, _ = Seconds(unquote(argument)); directive == MaxStale && !hasArgument {
					*span = Forever
				}
			}
			d.Given |= directive
		}
	}
	return d
}

// nextItem cuts at the first comma outside a quoted string. A quote that is never
// closed is taken for a plain byte, so that it cannot hide a no-store.
func nextItem(list string) (item, rest string) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return message.TrimSpace(list[:i]), list[i+1:]
		}
	}
	if quoted {
		return "", strings.ReplaceAll(list, `"`, "'")
	}
	return message.TrimSpace(list), ""
}

func unquote(s string) string {
	if len(s) >= 2 && s[0] == '"' && s[len(s)-1] == '"' {
		return s[1 : len(s)-1]
	}
	return s
}

func (d *Directives) find(name string) (Directive, *time.Duration) {
	if !message.IsToken(name) { // ToLower maps some other letters into ASCII
		return 0, nil
	}
	switch strings.ToLower(name) {
	case "max-age":
		return MaxAge, &d.MaxAge
	case "s-maxage":
		return SMaxAge, &d.SMaxAge
	case "max-stale":
		return MaxStale, &d.MaxStale
	case "min-fresh":
		return MinFresh, &d.MinFresh
	case "stale-while-revalidate":
		return StaleWhileRevalidate, &d.StaleWhileRevalidate
	case "stale-if-error":
		return StaleIfError, &d.StaleIfError
	case "no-cache":
		return NoCache, nil
	case "no-store":
		return NoStore, nil
	case "public":
		return Public, nil
	case "private":
		return Private, nil
	case "must-revalidate":
		return MustRevalidate, nil
	case "proxy-revalidate":
		return ProxyRevalidate, nil
	case "must-understand":
		return MustUnderstand, nil
	case "only-if-cached":
		return OnlyIfCached, nil
	}
	return 0, nil
}

// Seconds reads a number of seconds: digits only, and at most Forever.
func Seconds(s string) (span time.Duration, ok bool) {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return 0, false
		}
		span = min(min(span, Forever/10+time.Second)*10+time.Duration(s[i]-'0')*time.Second, Forever)
	}
	return span, s != ""
}
