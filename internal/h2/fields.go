package h2

import (
	"strings"

	"github.com/ramjet/ramjet/internal/hpack"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/view"
)

// What a received field is. Each tag but the first implies a valid value.
const (
	tagMalformed hpack.Tag = iota
	tagMethod
	tagScheme
	tagAuthority
	tagPath
	tagStatus

	tagOther
	tagContentLength
	tagCookie
	tagExpect
	tagHost
	tagPriority

	firstRegular = tagOther
)

var classifier = hpack.NewClassifier(classify)

// classify applies RFC 9113, 8.2.
func classify(name, value string) hpack.Tag {
	if !validValue(value) {
		return tagMalformed
	}
	tag, valid := tagOther, true
	switch name {
	case ":method":
		tag, valid = tagMethod, message.IsToken(value)
	case ":scheme":
		tag, valid = tagScheme, value == "https" || value == "http"
	case ":authority":
		tag, valid = tagAuthority, message.IsHost(view.Bytes(value))
	case ":path":
		tag, valid = tagPath, value == "*" || strings.HasPrefix(value, "/") && !strings.ContainsAny(value, " \t")
	case ":status":
		tag = tagStatus
	case "content-length":
		tag = tagContentLength
		_, valid = message.ParseLength(value)
	case "cookie":
		tag = tagCookie
	case "expect":
		tag = tagExpect
	case "host":
		tag, valid = tagHost, message.IsHost(view.Bytes(value))
	case "priority":
		tag = tagPriority
	case "te":
		valid = message.EqualFold(value, "trailers")
	default:
		valid = message.IsLowerToken(name) && !isConnectionSpecific(name)
	}
	if !valid {
		return tagMalformed
	}
	return tag
}

func validValue(value string) bool {
	b := view.Bytes(value)
	for i := message.IndexBelow(b, 0, ' '); i < len(b); i = message.IndexBelow(b, i+1, ' ') {
		if b[i] != '\t' {
			return false
		}
	}
	return true
}

// isConnectionSpecific reports whether a field has no place in HTTP/2 (RFC 9113,
// 8.2.2).
func isConnectionSpecific(name string) bool {
	switch len(name) {
	case len("upgrade"):
		return message.EqualFold(name, "upgrade")
	case len("connection"):
		return message.EqualFold(name, "connection") || message.EqualFold(name, "keep-alive")
	case len("proxy-connection"):
		return message.EqualFold(name, "proxy-connection")
	case len("transfer-encoding"):
		return message.EqualFold(name, "transfer-encoding")
	}
	return false
}

// parseUrgency reads the "u" member of a priority (RFC 9218, 4.1).
func parseUrgency(priority string) uint8 {
	urgency := uint8(DefaultUrgency)
	for member := range strings.SplitSeq(priority, ",") {
		member, _, _ = strings.Cut(member, ";")
		if u, ok := strings.CutPrefix(message.TrimSpace(member), "u="); ok && len(u) == 1 && u[0]-'0' < urgencies {
			urgency = u[0] - '0'
		}
	}
	return urgency
}
