// Package route matches escaped request paths against patterns.
package route

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

type segmentKind uint8

const (
	static segmentKind = iota
	param
	rest
	subtree // the end of a prefix: matches what is left, even if that is nothing
)

type segment struct {
	kind segmentKind
	text string // of a static segment, decoded
}

// A Pattern is a parsed route pattern.
type Pattern struct {
	// Names has the parameters' names, in order.
	Names    []string
	segments []segment
}

// Parse parses a pattern such as "/users/{id}/files/{path...}", in which ":id"
// and "*path" would mean the same.
func Parse(text string) (Pattern, error) {
	var p Pattern
	if !strings.HasPrefix(text, "/") {
		return p, errors.New(`it must start with "/"`)
	}
	for part := range strings.SplitSeq(text[1:], "/") {
		if n := len(p.segments); n > 0 && p.segments[n-1].kind == rest {
			return p, errors.New("a rest parameter must come last")
		}
		kind, name := classify(part)
		var err error
		switch {
		case kind == static:
			err = p.addStatic(part)
		case !validName(name):
			err = fmt.Errorf("%q needs a name of letters, digits, _ or -", part)
		case slices.Contains(p.Names, name):
			err = fmt.Errorf("the name %q is used twice", name)
		default:
			p.Names = append(p.Names, name)
			p.segments = append(p.segments, segment{kind: kind})
		}
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

// ParsePrefix parses a pattern that also matches every path below it.
func ParsePrefix(text string) (Pattern, error) {
	p, err := Parse(text)
	if err != nil {
		return p, err
	}
	switch last := p.segments[len(p.segments)-1]; last {
	case segment{kind: rest}:
		return p, errors.New("a prefix cannot have a rest parameter")
	case segment{kind: static}:
		p.segments = p.segments[:len(p.segments)-1] // a trailing slash adds nothing
	}
	p.segments = append(p.segments, segment{kind: subtree})
	return p, nil
}

func classify(part string) (segmentKind, string) {
	switch {
	case strings.HasPrefix(part, ":"):
		return param, part[1:]
	case strings.HasPrefix(part, "*"):
		return rest, part[1:]
	case strings.HasPrefix(part, "{") && strings.HasSuffix(part, "...}"):
		return rest, part[1 : len(part)-len("...}")]
	case strings.HasPrefix(part, "{") && strings.HasSuffix(part, "}"):
		return param, part[1 : len(part)-1]
	}
	return static, ""
}

func (p *Pattern) addStatic(part string) error {
	if strings.ContainsAny(part, "{}") {
		return fmt.Errorf("a parameter must be a whole segment, unlike %q", part)
	}
	if strings.Contains(part, "?") {
		return errors.New("a query cannot be matched")
	}
	text, err := url.PathUnescape(part)
	p.segments = append(p.segments, segment{static, text})
	return err
}

func validName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}
