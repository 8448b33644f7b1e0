package websocket

import (
	"bufio"
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/ramjet/ramjet/internal/ws"
)

// minDeflate is the size below which a whole message is not worth compressing.
const minDeflate = 128

// flushMark ends a message's blocks, and is left off on the wire (RFC 7692, 7.2.1).
const flushMark = "\x00\x00\xff\xff"

// messageTail adds an empty final block, so that a decompressor ends where a message does.
const messageTail = flushMark + "\x01" + flushMark

// A deflater compresses one message. They are pooled for each size of window.
type deflater struct {
	*flate.Writer
	out  bytes.Buffer
	bits uint8
}

var deflaters [ws.MaxWindowBits + 1]sync.Pool

func newDeflater(bits uint8) *deflater {
	if d, ok := deflaters[bits].Get().(*deflater); ok {
		d.out.Reset()
		d.Reset(&d.out)
		return d
	}
	// The level and the windows are all valid.
	d := &deflater{bits: bits}
	if bits == ws.MaxWindowBits {
		d.Writer, _ = flate.NewWriter(&d.out, 2)
	} else {
		d.Writer, _ = flate.NewWriterWindow(&d.out, 1<<bits)
	}
	return d
}

// finish compresses the last of a message, and returns what has not been taken from d.out.
func (d *deflater) finish(p []byte) []byte {
	_, _ = d.Write(p) // a Buffer cannot fail
	_ = d.Flush()
	return d.out.Bytes()[:d.out.Len()-len(flushMark)]
}

func (d *deflater) release() {
	if d.out.Cap() > 1<<20 {
		d.out = bytes.Buffer{}
	}
	deflaters[d.bits].Put(d)
}

// An inflater decompresses one message.
type inflater struct {
	c       *Conn
	tail    string // what the decompressor gets after the message
	readErr error  // from the connection
	source  *bufio.Reader
	flate   resettable
	window  *[]byte // the latest output: the connection's if later messages refer to it, else own
	own     []byte
}

type resettable interface {
	io.Reader
	flate.Resetter
}

var inflaters = sync.Pool{New: func() any { return &inflater{source: bufio.NewReader(nil)} }}

func newInflater(c *Conn) *inflater {
	f := inflaters.Get().(*inflater)
	f.c, f.tail, f.readErr = c, messageTail, nil
	if f.own, f.window = f.own[:0], &f.own; c.deflate.PeerKeepsWindow {
		f.window = &c.in.msg.window
	}
	f.source.Reset((*deflated)(f))
	if f.flate == nil {
		f.flate = flate.NewReader(f.source).(resettable)
	}
	_ = f.flate.Reset(f.source, *f.window) // it cannot fail
	return f
}

func (f *inflater) release() {
	f.c, f.window = nil, nil
	inflaters.Put(f)
}

// deflated is the input of an inflater.
type deflated inflater

func (d *deflated) Read(p []byte) (n int, err error) {
	if n, d.readErr = d.c.readPayload(p); n > 0 || d.readErr != nil {
		return n, d.readErr
	}
	if d.tail == "" {
		return 0, io.EOF
	}
	n = copy(p, d.tail)
	d.tail = d.tail[n:]
	return n, nil
}

var errNotDeflate = &ws.Fault{Code: ws.ProtocolError, Reason: "a compressed message is corrupt"}

func (f *inflater) read(p []byte) (n int, ended bool, err error) {
	n, err = f.flate.Read(p)
	f.remember(p[:n])
	if err == io.EOF {
		// The peer may have sent a final block of its own, and more after it (7.2.1).
		_, err = f.source.Peek(len(messageTail) + 1)
		if ended = err == io.EOF; ended {
			err = nil
		} else if err == nil {
			err = f.flate.Reset(f.source, *f.window)
		}
	}
	switch {
	case f.readErr != nil:
		return 0, false, f.readErr
	case err != nil:
		return 0, false, f.c.fail(errNotDeflate)
	}
	return n, ended, nil
}

// remember adds to the window. That has room for two, so that it is seldom moved.
func (f *inflater) remember(p []byte) {
	const size = 1 << ws.MaxWindowBits
	window := *f.window
	if p = p[max(len(p)-size, 0):]; len(window)+len(p) > 2*size {
		window = window[:copy(window, window[len(window)-size:])]
	}
	*f.window = append(window, p...)
}
