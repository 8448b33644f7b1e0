// Package frames is as much of HTTP/2's framing as a canned server and a load
// generator need. It shares no code with the servers under test.
package frames

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const headSize = 9

// A Frame's payload is part of the bytes that it was cut from.
type Frame struct {
	Type    http2.FrameType
	Flags   http2.Flags
	Stream  uint32
	Payload []byte
}

// Append appends f as it is sent.
func (f Frame) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(f.Payload))<<8|uint32(f.Type))
	dst = binary.BigEndian.AppendUint32(append(dst, byte(f.Flags)), f.Stream)
	return append(dst, f.Payload...)
}

// AppendAck appends the answer to f, if it is a SETTINGS or a PING that wants one.
func (f Frame) AppendAck(dst []byte) []byte {
	const ack = http2.FlagPingAck // also that of SETTINGS
	switch {
	case f.Flags.Has(ack):
	case f.Type == http2.FrameSettings:
		return Frame{Type: f.Type, Flags: ack}.Append(dst)
	case f.Type == http2.FramePing:
		return Frame{Type: f.Type, Flags: ack, Payload: f.Payload}.Append(dst)
	}
	return dst
}

// Cut returns the first frame in b and what follows it, if all of it is there.
func Cut(b []byte) (f Frame, rest []byte, ok bool) {
	if len(b) < headSize {
		return f, b, false
	}
	end := headSize + int(binary.BigEndian.Uint32(b)>>8)
	if len(b) < end {
		return f, b, false
	}
	return Frame{http2.FrameType(b[3]), http2.Flags(b[4]), binary.BigEndian.Uint32(b[5:]), b[headSize:end]}, b[end:], true
}

// Blocks encodes names and values, in turn, for a connection's first message and for its later ones.
func Blocks(fields ...string) (first, later []byte) {
	var out bytes.Buffer
	encoder := hpack.NewEncoder(&out)
	encode := func() []byte {
		out.Reset()
		for i := 0; i < len(fields); i += 2 {
			_ = encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]}) // a Buffer takes all
		}
		return bytes.Clone(out.Bytes())
	}
	return encode(), encode()
}
