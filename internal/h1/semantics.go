package h1

import (
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// initials has, by length, the first letters of the names that matter here.
var initials = [...]byte{
	len("host"): 'h', len("expect"): 'e', len("trailer"): 't', len("connection"): 'c',
	len("content-length"): 'c', len("transfer-encoding"): 't',
}

// mayMatter rules most fields out by length and first letter alone.
func mayMatter(name string) bool {
	return len(name) < len(initials) && initials[len(name)] == name[0]|0x20
}

// semantics gathers what a head's fields say about the message and connection.
type semantics struct {
	length             int64
	lengthText         string // empty without a Content-Length
	codings            int
	chunked            bool
	close, keepAlive   bool
	expectsContinue    bool
	unknownExpectation bool
	forbiddenTrailer   bool
}

func (s *semantics) add(name, value string) *Error {
	switch {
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
		if s.lengthText != "" && s.lengthText != value {
			return errLengthsDiffer // RFC 9112, 6.3
		}
		s.length, s.lengthText = n, value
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
