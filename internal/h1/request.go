package h1

import (
	"net/http"

	"github.com/ramjet/ramjet/internal/message"
)

// A RequestParser parses request heads in place. Its zero value is ready.
type RequestParser struct{ lines }

// Parse parses the head at the start of buf into r and returns its length. It
// returns 0 if the head is not complete; call it again with the same r and a
// longer buf, which may have moved. r must have been reset for a new head.
//
// A head longer than limit, which must be below 4 GiB, is refused. Empty lines
// before a head are the caller's to skip (RFC 9112, 2.2).
func (p *RequestParser) Parse(r *message.Request, buf []byte, limit int) (int, *Error) {
	buf = buf[:min(len(buf), limit)]
	n, err := p.parse(r, buf)
	if n == 0 && err == nil {
		if len(buf) < limit {
			return 0, nil
		}
		err = errHeadSize
	}
	p.lines = lines{}
	if err != nil {
		return 0, err
	}
	r.Buf = buf[:n]
	if err := interpret(r); err != nil {
		return 0, err
	}
	return n, nil
}

func (p *RequestParser) parse(r *message.Request, buf []byte) (int, *Error) {
	if p.stalled(buf) {
		return 0, nil
	}
	if p.next == 0 {
		if p.next = requestLine(r, buf); p.next == 0 {
			return 0, p.fail(buf, 0, errRequestLine)
		}
	}
	return p.fields(&r.Head, buf)
}

// requestLine parses the first line (RFC 9112, 3). It returns the index after
// it, or 0 if it is incomplete or wrong.
func requestLine(r *message.Request, buf []byte) int {
	i := len("GET")
	if len(buf) > i && string(buf[:i+1]) == "GET " {
		r.KnownMethod = http.MethodGet
	} else {
		if i = message.TokenEnd(buf, 0); i == 0 || i == len(buf) || buf[i] != ' ' {
			return 0
		}
		r.KnownMethod = message.KnownMethod(buf[:i])
	}
	end := message.IndexBelow(buf, i+1, ' '+1)
	const version = len(" HTTP/1.1")
	if end == i+1 || len(buf) < end+version {
		return 0
	}
	r.MethodSpan, r.Target = message.NewSpan(0, i), message.NewSpan(i+1, end)
	v := buf[end : end+version]
	r.Major, r.Minor = v[6]-'0', v[8]-'0'
	if string(v[:6]) != " HTTP/" || v[7] != '.' || r.Major > 9 || r.Minor > 9 {
		return 0
	}
	return lineEnd(buf, end+version)
}

// IsPreface reports whether r is the first part of HTTP/2's connection preface,
// which a handler may take over, as under net/http.
func IsPreface(r *message.Request) bool {
	return r.Major == 2 && r.Minor == 0 && len(r.Fields) == 0 && r.View(r.MethodSpan) == "PRI" && r.View(r.Target) == "*"
}

// interpret works out from a well-formed head where the request is going and
// how it is framed.
func interpret(r *message.Request) *Error {
	if r.Major != 1 {
		if !IsPreface(r) {
			return errVersion
		}
		r.Path, r.Close = r.Target, true
		return nil
	}
	var s semantics
	hasHost := false
	for _, f := range r.Fields {
		switch name := r.View(f.Name); {
		case !mayMatter(name):
		case name != "Host" && !message.EqualFold(name, "Host"):
			if err := s.add(name, r.View(f.Value)); err != nil {
				return err
			}
		case hasHost:
			return errManyHosts
		case !message.IsHost(f.Value.Of(r.Buf)):
			return errHost
		default:
			hasHost, r.Host = true, f.Value
		}
	}
	if !hasHost && r.Minor > 0 && r.KnownMethod != http.MethodConnect {
		return errNoHost // RFC 9112, 3.2
	}
	if !r.SplitTarget() {
		return errTarget
	}
	r.ContentLength = s.length
	r.Close = s.close || r.Minor == 0 && !s.keepAlive
	if s.codings > 0 {
		if err := s.checkCoding(r); err != nil {
			return err
		}
		r.Chunked, r.ContentLength = true, -1
	}
	if s.unknownExpectation {
		return errExpectation
	}
	// RFC 9110, 10.1.1: ignored in HTTP/1.0.
	r.Continue = s.expectsContinue && r.Minor > 0 && r.ContentLength != 0
	return nil
}

// checkCoding refuses whatever two recipients might frame differently (RFC
// 9112, 6.1).
func (s *semantics) checkCoding(r *message.Request) *Error {
	switch {
	case s.lengthText != "":
		return errLengthAndCoding
	case r.Minor == 0:
		return errCodingIn10
	case s.codings > 1 || !s.chunked:
		return errCoding
	case s.forbiddenTrailer:
		return errTrailerName
	}
	return nil
}
