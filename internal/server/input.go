package server

import "io"

// inputSize is the size of an input buffer. One grows, by doubling, only for a
// head or trailer that does not fit, and their parsers have limits.
const inputSize = 4 << 10

// An input buffers what has been read from a connection.
type input struct {
	buf        []byte
	start, end int // buf[start:end] is unread

	// While a request is served, its head must stay where it was parsed. If
	// more has to be read, that goes to the other buffer.
	pinned bool
	other  []byte
}

func (in *input) unread() []byte { return in.buf[in.start:in.end] }
func (in *input) empty() bool    { return in.start == in.end }

// pin consumes n bytes, and keeps them in place until unpin.
func (in *input) pin(n int) {
	in.start += n
	in.pinned = true
}

func (in *input) unpin() { in.pinned = false }

// skipEmptyLines consumes leading CR and LF bytes and returns their number.
func (in *input) skipEmptyLines() int {
	from := in.start
	for in.start < in.end && (in.buf[in.start] == '\r' || in.buf[in.start] == '\n') {
		in.start++
	}
	return in.start - from
}

// fill reads once. The unread bytes may move.
func (in *input) fill(r io.Reader) error {
	unread := in.unread()
	if in.pinned {
		in.buf, in.other, in.pinned = in.other, in.buf, false
	}
	if len(unread) >= len(in.buf) {
		in.buf = make([]byte, max(inputSize, 2*len(unread)))
		copy(in.buf, unread)
	} else if len(unread) > 0 && &unread[0] != &in.buf[0] {
		copy(in.buf, unread)
	}
	n, err := r.Read(in.buf[len(unread):])
	in.start, in.end = 0, len(unread)+n
	if n > 0 {
		return nil // the error will come again
	}
	return err
}

// maxKeptInput bounds the buffers that a pooled stream keeps.
const maxKeptInput = 32 << 10

func (in *input) reset() {
	in.start, in.end, in.pinned = 0, 0, false
	if len(in.buf) > maxKeptInput {
		in.buf = nil
	}
	if len(in.other) > maxKeptInput {
		in.other = nil
	}
}
