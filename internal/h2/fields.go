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
	tagContentEncoding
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
	if !message.IsValue(value) {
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
	case "content-encoding":
		tag = tagContentEncoding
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

// setLength records a valid Content-Length, unless it differs from an earlier one.
func setLength(length *int64, value string) bool {
	earlier := *length
	*length, _ = message.ParseLength(value)
	return earlier < 0 || earlier == *length
}
