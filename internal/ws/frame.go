// Package ws is the WebSocket protocol (RFC 6455, RFC 7692) for both roles, with no I/O.
package ws

import (
	"encoding/binary"
	"math/bits"
)

// An Opcode is the kind of a frame (RFC 6455, 5.2).
type Opcode uint8

// The opcodes.
const (
	Continuation Opcode = 0
	Text         Opcode = 1
	Binary       Opcode = 2
	Close        Opcode = 8
	Ping         Opcode = 9
	Pong         Opcode = 10
)

// IsControl reports whether a frame is about the connection, not part of a message.
func (o Opcode) IsControl() bool { return o >= Close }

// Sizes that the protocol fixes.
const (
	MaxHeader  = 14
	MaxControl = 125 // a control frame's payload
)

// A Header is what comes before a frame's payload.
type Header struct {
	Length     int64
	Key        uint32 // its first byte is the lowest
	Opcode     Opcode
	Final      bool
	Compressed bool
	Masked     bool
}

const (
	finalBit      = 0x80
	compressedBit = 0x40
	reservedBits  = 0x30
	maskedBit     = 0x80
)

// Append appends h.
func (h Header) Append(b []byte) []byte {
	first, mask := byte(h.Opcode), byte(0)
	if h.Final {
		first |= finalBit
	}
	if h.Compressed {
		first |= compressedBit
	}
	if h.Masked {
		mask = maskedBit
	}
	switch {
	case h.Length < 126:
		b = append(b, first, mask|byte(h.Length))
	case h.Length < 1<<16:
		b = binary.BigEndian.AppendUint16(append(b, first, mask|126), uint16(h.Length))
	default:
		b = binary.BigEndian.AppendUint64(append(b, first, mask|127), uint64(h.Length))
	}
	if h.Masked {
		b = binary.LittleEndian.AppendUint32(b, h.Key)
	}
	return b
}

// AppendFrame appends h, with the length of payload, and the payload.
func AppendFrame(b []byte, h Header, payload []byte) []byte {
	h.Length = int64(len(payload))
	b = append(h.Append(b), payload...)
	if h.Masked {
		tail := b[len(b)-len(payload):]
		Mask(tail, tail, h.Key)
	}
	return b
}

// Mask sets dst to src under key, and returns the key for the bytes that follow (5.3).
// dst is as long as src, and is either src or apart from it.
func Mask(dst, src []byte, key uint32) uint32 {
	le, wide := binary.LittleEndian, uint64(key)<<32|uint64(key)
	for len(src) >= 64 {
		d, s := dst[:64], src[:64]
		le.PutUint64(d[0:], le.Uint64(s[0:])^wide)
		le.PutUint64(d[8:], le.Uint64(s[8:])^wide)
		le.PutUint64(d[16:], le.Uint64(s[16:])^wide)
		le.PutUint64(d[24:], le.Uint64(s[24:])^wide)
		le.PutUint64(d[32:], le.Uint64(s[32:])^wide)
		le.PutUint64(d[40:], le.Uint64(s[40:])^wide)
		le.PutUint64(d[48:], le.Uint64(s[48:])^wide)
		le.PutUint64(d[56:], le.Uint64(s[56:])^wide)
		dst, src = dst[64:], src[64:]
	}
	for len(src) >= 8 {
		le.PutUint64(dst, le.Uint64(src)^wide)
		dst, src = dst[8:], src[8:]
	}
	for i, c := range src {
		dst[i] = c ^ byte(key)
		key = bits.RotateLeft32(key, -8)
	}
	return key
}
