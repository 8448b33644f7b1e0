package h1

import (
	"bytes"

	"github.com/ramjet/ramjet/internal/message"
)

const (
	// maxChunkLine bounds a chunk's size line, with its extensions.
	maxChunkLine = 4 << 10

	// maxTrailer bounds the trailer section.
	maxTrailer = 16 << 10

	// maxOverhead bounds how far size lines may run ahead of what the content
	// accounts for. Limits on a body count only content, and would otherwise
	// allow thousands of bytes on the wire for each of them.
	maxOverhead = 16 << 10
	freeLine    = 20 // a size line up to this long is always accounted for
)

type bodyState uint8

const (
	bodyDone bodyState = iota
	inContent
	atChunkLine
	atChunkEnd
	inTrailer
)

// A Body takes the framing off a message's content (RFC 9112, 6 and 7.1). Its
// zero value is a body that has ended.
type Body struct {
	// Trailer holds the trailer fields once Done. It owns its bytes.
	Trailer message.Head

	state    bodyState
	chunked  bool
	left     int64 // of the content, or of the current chunk
	overhead int64
	lines    lines
}

// Reset starts a body of the given length, or a chunked one if that is -1.
func (b *Body) Reset(length int64) {
	*b = Body{}
	switch {
	case length < 0:
		b.state, b.chunked = atChunkLine, true
	case length > 0:
		b.state, b.left = inContent, length
	}
}

// Done reports whether the whole body has been decoded.
func (b *Body) Done() bool { return b.state == bodyDone }

// Direct returns how many of the next bytes on the wire are known to be
// content. The caller may read those without Decode, and then call Skip.
func (b *Body) Direct() int64 { return b.left }

// Skip accounts for n bytes of content, at most Direct.
func (b *Body) Skip(n int) {
	if b.left -= int64(n); b.left == 0 && b.state == inContent {
		b.state = bodyDone
		if b.chunked {
			b.state = atChunkEnd
		}
	}
}

// Decode copies content from src to dst until dst is full, the body ends or more
// input is needed. What it did not use of src must start the next call's src;
// that is never more than 16 KiB when it asks for more.
func (b *Body) Decode(dst, src []byte) (written, used int, err *Error) {
	for {
		var n int
		switch rest := src[used:]; b.state {
		case inContent:
			n = copy(dst[written:], rest[:min(int64(len(rest)), b.left)])
			written += n
			b.Skip(n)
		case atChunkLine:
			n, err = b.chunkLine(rest)
		case atChunkEnd:
			n, err = b.chunkEnd(rest)
		case inTrailer:
			n, err = b.trailer(rest)
		case bodyDone:
		}
		if n == 0 {
			return written, used, err
		}
		used += n
	}
}

func (b *Body) chunkLine(src []byte) (int, *Error) {
	lf := bytes.IndexByte(src[:min(len(src), maxChunkLine)], '\n')
	if lf < 0 {
		if len(src) >= maxChunkLine {
			return 0, errChunkLine
		}
		return 0, nil
	}
	// Unlike a field line, this one must end with CRLF: recipients that
	// disagree about a bare LF here disagree about where the message ends.
	line, ok := bytes.CutSuffix(src[:lf], []byte{'\r'})
	if !ok {
		return 0, errChunkSize
	}
	var size uint64
	digits := 0
	for ; digits < len(line) && message.HexDigit(line[digits]) >= 0; digits++ {
		size = size<<4 | uint64(message.HexDigit(line[digits]))
	}
	extension := bytes.TrimLeft(line[digits:], " \t")
	if digits == 0 || digits > 16 || size>>63 != 0 || len(extension) > 0 && extension[0] != ';' {
		return 0, errChunkSize
	}
	if message.ValueEnd(extension, 0) < len(extension) {
		return 0, errChunkLine
	}
	b.overhead = max(0, b.overhead+int64(len(line))-freeLine-2*int64(min(size, maxOverhead)))
	if b.overhead > maxOverhead {
		return 0, errChunkOverhead
	}
	b.state, b.left = inContent, int64(size)
	if size == 0 {
		b.state = inTrailer
	}
	return lf + 1, nil
}

func (b *Body) chunkEnd(src []byte) (int, *Error) {
	if len(src) < 2 {
		return 0, nil
	}
	if src[0] != '\r' || src[1] != '\n' {
		return 0, errChunkEnd
	}
	b.state = atChunkLine
	return 2, nil
}

func (b *Body) trailer(src []byte) (n int, err *Error) {
	src = src[:min(len(src), maxTrailer)]
	if !b.lines.stalled(src) {
		n, err = b.lines.fields(&b.Trailer, src)
	}
	switch {
	case err != nil:
		return 0, err
	case n == 0 && len(src) == maxTrailer:
		return 0, errTrailerSize
	case n == 0:
		return 0, nil
	case bytes.Count(src[:n], []byte("\n")) != bytes.Count(src[:n], []byte("\r\n")):
		return 0, errChunkEnd // these lines frame the message too
	}
	if len(b.Trailer.Fields) > 0 {
		b.Trailer.Buf = bytes.Clone(src[:n])
	}
	b.state = bodyDone
	return n, nil
}
