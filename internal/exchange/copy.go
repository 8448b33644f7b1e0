package exchange

import (
	"io"
	"io/fs"
	"math"
	"sync"
	"syscall"

	"github.com/ramjet/ramjet/internal/message"
)

const (
	// pageSize is how much of a large file is copied if its type must be detected. The kernel
	// sends the rest more cheaply from the start of a page, and most cheaply from that of the file.
	pageSize = 4 << 10

	// minSendFile is the size below which copying a file, so that it leaves in
	// one write with the head, is cheaper than sendfile.
	minSendFile = 16 << 10
)

type copyBuffer [32 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// A copyTarget is an Exchange, or a Writer, which holds its lock only within
// these calls and not while the source is being read.
type copyTarget interface {
	copied(p []byte, flush bool) error
	sendFile(file *io.LimitedReader) (int64, error)
	typed() bool
}

// ReadFrom copies src to the response.
func (e *Exchange) ReadFrom(src io.Reader) (int64, error) { return copyTo(e, src) }

// copyTo has the kernel send a large file. From other sources, each read past the
// first bytes is sent as it comes, since the next may be long in coming.
func copyTo(dst copyTarget, src io.Reader) (total int64, err error) {
	buf := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buf)
	file, size := asFile(src)
	large := size >= minSendFile
	if large && dst.typed() {
		if total, err = dst.sendFile(file); err != nil {
			return total, err
		}
		large = false
	}
	for {
		p := buf[:]
		if large {
			p = p[:pageSize]
		}
		n, readErr := src.Read(p)
		if n > 0 {
			if err := dst.copied(p[:n], file == nil && total+int64(n) >= message.SniffSize); err != nil {
				return total, err
			}
			total += int64(n)
		}
		if readErr == io.EOF {
			return total, nil
		}
		if readErr != nil {
			return total, readErr
		}
		if large {
			large = false // reading on finds the end, or what could not be sent so
			sent, err := dst.sendFile(file)
			if total += sent; err != nil {
				return total, err
			}
		}
	}
}

// asFile returns src with a limit, and the most that it can give, if it reads a
// regular file.
func asFile(src io.Reader) (*io.LimitedReader, int64) {
	limited, ok := src.(*io.LimitedReader)
	if !ok {
		limited = &io.LimitedReader{R: src, N: math.MaxInt64}
	}
	file, ok := limited.R.(interface {
		syscall.Conn
		Stat() (fs.FileInfo, error)
	})
	if ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return limited, min(limited.N, info.Size())
		}
	}
	return nil, 0
}

func (e *Exchange) copied(p []byte, flush bool) error {
	if _, err := e.Write(p); err != nil || !flush {
		return err
	}
	return e.Flush()
}

// typed reports whether the response has begun, and needs no content to tell its type.
func (e *Exchange) typed() bool {
	return e.Response.Status != 0 && e.Response.Header.Has&message.ContentType != 0 && e.state == 0 && message.BodyAllowed(e.Response.Status)
}

// sendFile sends as much of file as the declared length has room for. The response is
// typed, or some content has been written.
func (e *Exchange) sendFile(file *io.LimitedReader) (int64, error) {
	room := e.Response.Length - e.written
	if room <= 0 {
		return 0, nil
	}
	if err := e.drain(false); err != nil {
		return 0, err
	}
	n, err := e.stream.SendFile(&io.LimitedReader{R: file.R, N: min(file.N, room)})
	file.N -= n
	e.written += n
	return n, err
}
