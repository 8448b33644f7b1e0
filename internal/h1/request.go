package h1

import (
	"net/http"
	"strings"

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
	for _, f := range r.Fields {
		// Most fields are ruled out by length and first letter alone.
		if n := f.Name.Len(); n < len(initials) && initials[n] == r.Buf[f.Name.Start]|0x20 {
			if err := s.add(r, f); err != nil {
				return err
			}
		}
	}
	if !s.hasHost && r.Minor > 0 && r.KnownMethod != http.MethodConnect {
		return errNoHost // RFC 9112, 3.2
	}
	if !r.SplitTarget() {
		return errTarget
	}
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

// initials has, by length, the first letters of the names that semantics knows.
var initials = [...]byte{
	len("host"): 'h', len("expect"): 'e', len("trailer"): 't', len("connection"): 'c',
	len("content-length"): 'c', len("transfer-encoding"): 't',
}

// semantics gathers what a head's fields say about the message and connection.
type semantics struct {
	length             message.Span // of the first Content-Length
	codings            int
	chunked            bool
	hasHost            bool
	close, keepAlive   bool
	expectsContinue    bool
	unknownExpectation bool
	forbiddenTrailer   bool
}

func (s *semantics) add(r *message.Request, f message.Field) *Error {
	name, value := r.View(f.Name), r.View(f.Value)
	switch {
	case name == "Host" || message.EqualFold(name, "Host"):
		if s.hasHost {
			return errManyHosts
		}
		if !message.IsHost(f.Value.Of(r.Buf)) {
			return errHost
		}
		s.hasHost, r.Host = true, f.Value
	case name == "Connection" || message.EqualFold(name, "Connection"):
		if value == "keep-alive" {
			s.keepAlive = true
			break
		}
		s.close = s.close || message.HasToken(value, "close")
		s.keepAlive = s.keepAlive || message.HasToken(value, "keep-alive")
	case name == "Content-Length" || message.EqualFold(name, "Content-Length"):
		n, ok := message.ParseLength(value)
		if !ok {
			return errLength
		}
		if s.length.Len() > 0 && r.View(s.length) != value {
			return errLengthsDiffer // RFC 9112, 6.3
		}
		s.length, r.ContentLength = f.Value, n
	case message.EqualFold(name, "Transfer-Encoding"):
		s.codings++
		s.chunked = message.EqualFold(value, "chunked")
	case message.EqualFold(name, "Expect"):
		if message.HasToken(value, "100-continue") {
			s.expectsContinue = true
		} else if value != "" {
			s.unknownExpectation = true
		}
	case message.EqualFold(name, "Trailer"):
		for item := range strings.SplitSeq(value, ",") {
			s.forbiddenTrailer = s.forbiddenTrailer || message.IsFramingField(message.TrimSpace(item))
		}
	}
	return nil
}

// checkCoding refuses whatever two recipients might frame differently (RFC
// 9112, 6.1).
func (s *semantics) checkCoding(r *message.Request) *Error {
	switch {
	case s.length.Len() > 0:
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
