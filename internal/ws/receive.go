package ws

import "encoding/binary"

// A Receiver checks the frames that one peer sends.
type Receiver struct {
	FromClient  bool // frames must be masked, and otherwise must not be
	Compression bool // permessage-deflate has been agreed

	inMessage bool
}

// Next parses the header at the start of b and returns its size, or 0 if more bytes are
// needed. A control frame counts only when its payload is there too. A fault is found as
// soon as the bytes that show it have come.
func (r *Receiver) Next(b []byte) (h Header, size int, fault *Fault) {
	if len(b) < 2 {
		return h, 0, nil
	}
	h = Header{
		Opcode: Opcode(b[0] & 0x0f), Final: b[0]&finalBit != 0, Compressed: b[0]&compressedBit != 0,
		Masked: b[1]&maskedBit != 0, Length: int64(b[1] &^ maskedBit),
	}
	if reason := r.check(h, b[0]); reason != "" {
		return h, 0, &Fault{ProtocolError, reason}
	}
	size, least := 2, int64(0)
	switch h.Length {
	case 126:
		if size, least = 4, 126; len(b) < size {
			return h, 0, nil
		}
		h.Length = int64(binary.BigEndian.Uint16(b[2:]))
	case 127:
		if size, least = 10, 1<<16; len(b) < size {
			return h, 0, nil
		}
		h.Length = int64(binary.BigEndian.Uint64(b[2:]))
	}
	if h.Length < least { // or its top bit is set (5.2)
		return h, 0, &Fault{ProtocolError, "a frame's length is not in its shortest form"}
	}
	if h.Masked {
		if size += 4; len(b) < size {
			return h, 0, nil
		}
		h.Key = binary.LittleEndian.Uint32(b[size-4:])
	}
	if !h.Opcode.IsControl() {
		r.inMessage = !h.Final
	} else if len(b) < size+int(h.Length) {
		return h, 0, nil
	}
	return h, size, nil
}

func (r *Receiver) check(h Header, first byte) string {
	begins := h.Opcode == Text || h.Opcode == Binary
	switch {
	case h.Opcode&7 > Binary:
		return "unknown opcode"
	case first&reservedBits != 0, h.Compressed && (!r.Compression || !begins):
		return "a reserved bit is set"
	case h.Masked != r.FromClient:
		return "frames must be masked by clients, and only by them"
	case h.Opcode.IsControl() && (!h.Final || h.Length > MaxControl):
		return "a control frame is fragmented or too long"
	case begins && r.inMessage:
		return "a message begins inside another"
	case h.Opcode == Continuation && !r.inMessage:
		return "a continuation frame has no message to continue"
	}
	return ""
}
