package transport

import (
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
)

// settleTime is how long an exchange that is all but over may hold its caller up,
// for the sake of keeping the connection.
const settleTime = 50 * time.Millisecond

// h1Upload is an upload over HTTP/1. A failed write does not end the exchange: the
// server may have answered before it closed.
type h1Upload struct {
	*upload
	conn    *conn
	chunked bool
	framed  []byte
	bodyErr atomic.Pointer[error]
}

func (u *h1Upload) sendContent(p []byte, trailer *message.Header) error {
	if u.chunked {
		u.framed = u.framed[:0]
		if len(p) > 0 {
			u.framed = append(append(h1.AppendChunkLine(u.framed, len(p)), p...), h1.ChunkEnd...)
		}
		if trailer != nil {
			u.framed = h1.AppendLastChunk(u.framed, trailer)
		}
		p = u.framed
	}
	if len(p) == 0 {
		return nil
	}
	_, err := u.conn.io.Write(p)
	return err
}

func (u *h1Upload) failUpload(err error) {
	u.bodyErr.Store(&err)
	u.conn.close()
}

func (u *h1Upload) finished() bool {
	select {
	case <-u.done:
		return u.err == nil
	default:
		return false
	}
}

// settle reports whether the whole body has been sent. The response can overtake
// the return of the last write, so it waits a little.
func (u *h1Upload) settle() bool {
	if u.finished() {
		return true
	}
	select {
	case <-u.done:
		return u.err == nil
	case <-time.After(settleTime):
		return false
	}
}
