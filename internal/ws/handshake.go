package ws

import (
	"crypto/sha1"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// IsKey reports whether s is a valid Sec-WebSocket-Key (RFC 6455, 4.1).
func IsKey(s string) bool {
	nonce, err := base64.StdEncoding.DecodeString(s)
	return err == nil && len(nonce) == 16
}

// Accept returns the Sec-WebSocket-Accept for a key (4.2.2).
func Accept(key string) string {
	sum := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Deflate is what one peer has agreed to of permessage-deflate (RFC 7692, 7.1). It never
// refers to earlier messages itself, so that no connection holds a compressor.
type Deflate struct {
	WindowBits      uint8 // how far back it may refer; 0 if there is no compression
	PeerKeepsWindow bool  // the peer may refer to its earlier messages
}

// MaxWindowBits is the window of a peer that has not been limited.
const MaxWindowBits = 15

// Offer is a client's Sec-WebSocket-Extensions.
const Offer = "permessage-deflate; client_no_context_takeover; client_max_window_bits"

// Answer chooses among a client's offers, and returns the server's field, if it has one.
func Answer(offers []string) (Deflate, string) {
	for offer := range message.Items(offers) {
		p, ok := parseDeflate(offer)
		if !ok {
			continue
		}
		answer := "permessage-deflate; server_no_context_takeover; client_no_context_takeover"
		if p.serverBits == 0 {
			return Deflate{WindowBits: MaxWindowBits}, answer
		}
		return Deflate{WindowBits: p.serverBits}, answer + "; server_max_window_bits=" + strconv.Itoa(int(p.serverBits))
	}
	return Deflate{}, ""
}

// Agreed reads a server's answer to Offer, and reports whether it is a valid one.
func Agreed(answers []string) (d Deflate, ok bool) {
	for answer := range message.Items(answers) {
		p, ok := parseDeflate(answer)
		if !ok || p.bareClientBits || d.WindowBits != 0 {
			return Deflate{}, false
		}
		if d = (Deflate{p.clientBits, !p.serverForgets}); d.WindowBits == 0 {
			d.WindowBits = MaxWindowBits
		}
	}
	return d, true
}

type deflateParams struct {
	serverBits, clientBits        uint8
	serverForgets, bareClientBits bool
}

func parseDeflate(extension string) (p deflateParams, ok bool) {
	parts := strings.Split(extension, ";")
	seen := map[string]bool{}
	for _, part := range parts[1:] {
		name, value, hasValue := strings.Cut(strings.ToLower(part), "=")
		name = message.TrimSpace(name)
		bits := windowBits(message.TrimSpace(value))
		switch {
		case seen[name]:
			return p, false
		case name == "server_no_context_takeover" && !hasValue:
			p.serverForgets = true
		case name == "client_no_context_takeover" && !hasValue:
		case name == "server_max_window_bits" && bits != 0:
			p.serverBits = bits
		case name == "client_max_window_bits" && (bits != 0 || !hasValue):
			p.clientBits, p.bareClientBits = bits, !hasValue
		default:
			return p, false
		}
		seen[name] = true
	}
	return p, message.EqualFold(message.TrimSpace(parts[0]), "permessage-deflate")
}

// windowBits returns 0 unless value is a number from 8 to 15.
func windowBits(value string) uint8 {
	for bits := 8; bits <= MaxWindowBits; bits++ {
		if text := strconv.Itoa(bits); value == text || value == `"`+text+`"` {
			return uint8(bits)
		}
	}
	return 0
}
