// Package h2 is HTTP/2's framing, stream states and flow control (RFC 9113), for
// either end of a connection. It does no I/O and has no clock: bytes go in, events
// come out, and frames collect in a buffer for the caller to send.
package h2

import (
	"encoding/binary"
	"strconv"
)

// Preface is what a client sends first (RFC 9113, 3.4).
const Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

const (
	// FrameHeaderSize is the size of what precedes a frame's payload.
	FrameHeaderSize = 9

	// MinFrameSize is the payload size that every endpoint accepts. It is also
	// the most that we send, which lets streams take turns often.
	MinFrameSize = 1 << 14

	// MaxFrameSize is the largest payload that a setting can allow.
	MaxFrameSize = 1<<24 - 1

	// InitialWindow is the size of a window until it is changed.
	InitialWindow = 1<<16 - 1

	// MaxWindow is the largest window.
	MaxWindow = 1<<31 - 1

	maxStreamID = 1<<31 - 1
)

type frameType uint8

const (
	frameData frameType = iota
	frameHeaders
	framePriority
	frameReset
	frameSettings
	framePushPromise
	framePing
	frameGoAway
	frameWindowUpdate
	frameContinuation

	framePriorityUpdate frameType = 0x10 // RFC 9218, 7.1
)

const (
	flagEndStream  = 0x01
	flagAck        = 0x01
	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20
)

const (
	settingTableSize = iota + 1
	settingEnablePush
	settingMaxStreams
	settingWindow
	settingMaxFrame
	settingMaxHeaderList

	settingNoPriorities = 9 // RFC 9218, 2.1
)

type frame struct {
	kind    frameType
	flags   uint8
	stream  uint32
	payload []byte
}

func appendFrameHeader(b []byte, size int, kind frameType, flags uint8, stream uint32) []byte {
	return append(b, byte(size>>16), byte(size>>8), byte(size), byte(kind), flags,
		byte(stream>>24), byte(stream>>16), byte(stream>>8), byte(stream))
}

func uint31(b []byte) uint32 { return binary.BigEndian.Uint32(b) & maxStreamID }

// unpad removes the padding that DATA and HEADERS may have (RFC 9113, 6.1).
func (f *frame) unpad() *Error {
	if f.flags&flagPadded == 0 {
		return nil
	}
	if len(f.payload) == 0 {
		return errFrameSize
	}
	if int(f.payload[0]) >= len(f.payload) {
		return errPadding
	}
	f.payload = f.payload[1 : len(f.payload)-int(f.payload[0])]
	return nil
}

// A Code says why a stream or connection ended (RFC 9113, 7).
type Code uint32

// The codes, in the order of their values.
const (
	NoError Code = iota
	ProtocolError
	InternalError
	FlowControlError
	SettingsTimeout
	StreamClosed
	FrameSizeError
	RefusedStream
	Cancel
	CompressionError
	ConnectError
	EnhanceYourCalm
	InadequateSecurity
	HTTP11Required
)

var codeNames = [...]string{
	"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT", "STREAM_CLOSED",
	"FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR", "CONNECT_ERROR", "ENHANCE_YOUR_CALM",
	"INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
}

func (c Code) String() string {
	if uint64(c) < uint64(len(codeNames)) {
		return codeNames[c]
	}
	return "code " + strconv.FormatUint(uint64(c), 10)
}
