// Package wire has the buffers that lie between a connection and a protocol core,
// in the server and in the client.
package wire

import (
	"io"

	"github.com/ramjet/ramjet/internal/h1"
)

// InputSize is the size that an Input starts with. One grows, by doubling, only for
// a head, trailer or frame that does not fit, and their parsers have limits.
const InputSize = 4 << 10

// An Input buffers what has been read from a connection. Its zero value is empty.
type Input struct {
	buf        []byte
	start, end int // buf[start:end] is unread

	// A head that was parsed in place must stay there. If more has to be read
	// meanwhile, that goes to the other buffer.
	pinned bool
	other  []byte
}

// NewInput returns an Input that reads into buf, after the bytes that it has.
func NewInput(buf []byte) Input { return Input{buf: buf[:cap(buf)], end: len(buf)} }

// Buffer returns the buffer in use, which may be nil.
func (in *Input) Buffer() []byte { return in.buf }

// Unread returns the bytes that have not been consumed.
func (in *Input) Unread() []byte { return in.buf[in.start:in.end] }

// Empty reports whether there are none.
func (in *Input) Empty() bool { return in.start == in.end }

// Consume passes over n bytes.
func (in *Input) Consume(n int) { in.start += n }

// Pin consumes n bytes, and keeps them in place until Unpin.
func (in *Input) Pin(n int) {
	in.start += n
	in.pinned = true
}

// Unpin lets the pinned bytes go.
func (in *Input) Unpin() { in.pinned = false }

// SkipEmptyLines consumes leading CR and LF bytes and returns their number.
func (in *Input) SkipEmptyLines() int {
	from := in.start
	for in.start < in.end && (in.buf[in.start] == '\r' || in.buf[in.start] == '\n') {
		in.start++
	}
	return in.start - from
}

// Fill reads once. The unread bytes may move.
func (in *Input) Fill(r io.Reader) error {
	unread := in.Unread()
	if in.pinned {
		in.buf, in.other, in.pinned = in.other, in.buf, false
	}
	if len(unread) >= len(in.buf) {
		in.buf = make([]byte, max(InputSize, 2*len(unread)))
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

// ReadBody gets at least a byte of an HTTP/1 body into p, which is not empty, or
// reaches the body's end. A fault in the framing is an *h1.Error.
func (in *Input) ReadBody(body *h1.Body, r io.Reader, p []byte) (int, error) {
	for {
		n, used, fault := body.Decode(p, in.Unread())
		in.start += used
		if fault != nil {
			return n, fault
		}
		if n > 0 || body.Done() {
			return n, nil
		}
		var err error
		if direct := min(body.Direct(), int64(len(p))); direct >= InputSize/2 {
			n, err = r.Read(p[:direct])
			if body.Skip(n); n > 0 {
				return n, nil
			}
		} else {
			err = in.Fill(r)
		}
		if err == io.EOF {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
}

// maxKeptInput bounds the buffers that survive Reset.
const maxKeptInput = 32 << 10

// Reset empties in for reuse.
func (in *Input) Reset() {
	in.start, in.end, in.pinned = 0, 0, false
	if len(in.buf) > maxKeptInput {
		in.buf = nil
	}
	if len(in.other) > maxKeptInput {
		in.other = nil
	}
}
