package ws

import (
	"encoding/binary"
	"unicode/utf8"
)

// The status codes that the protocol itself gives (RFC 6455, 7.4.1).
const (
	ProtocolError  = 1002
	NoStatus       = 1005
	InvalidPayload = 1007
	TooBig         = 1009
)

// A Fault is a reason to fail the connection.
type Fault struct {
	Code   int
	Reason string
}

// ErrNotUTF8 is the fault of a text that is not.
var ErrNotUTF8 = &Fault{InvalidPayload, "text is not valid UTF-8"}

// IsSendable reports whether a close frame may have this code (7.4, and IANA's registry).
func IsSendable(code int) bool {
	return code >= 1000 && code <= 1003 || code >= 1007 && code <= 1014 || code >= 3000 && code <= 4999
}

// ParseClose reads a close frame's payload (5.5.1).
func ParseClose(payload []byte) (code int, reason string, fault *Fault) {
	switch {
	case len(payload) == 0:
		return NoStatus, "", nil
	case len(payload) == 1 || !IsSendable(int(binary.BigEndian.Uint16(payload))):
		return 0, "", &Fault{ProtocolError, "a close frame has an invalid code"}
	case !utf8.Valid(payload[2:]):
		return 0, "", ErrNotUTF8
	}
	return int(binary.BigEndian.Uint16(payload)), string(payload[2:]), nil
}

// ClosePayload returns a close frame's payload. A reason that is too long is cut short,
// between characters.
func ClosePayload(code int, reason string) []byte {
	if code == NoStatus {
		return nil
	}
	payload := binary.BigEndian.AppendUint16(nil, uint16(code))
	for _, c := range reason { // which also replaces what is not UTF-8
		if len(payload)+utf8.RuneLen(c) > MaxControl {
			break
		}
		payload = utf8.AppendRune(payload, c)
	}
	return payload
}
