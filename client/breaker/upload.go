package breaker

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/ramjet/ramjet/internal/layer"
)

// An upload is a streamed request body. If reading it fails the fault is the caller's,
// and one caller's broken uploads must not shut an origin to all.
type upload struct {
	io.ReadCloser
	closed, broken atomic.Bool
}

// watch returns req with its body watched, or as it is and nil if that is no stream.
func watch(req *http.Request) (*http.Request, *upload) {
	if !layer.HasBody(req) || req.GetBody != nil {
		return req, nil
	}
	u := &upload{ReadCloser: req.Body}
	return layer.WithBody(req, u), u
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil && err != io.EOF && !u.closed.Load() {
		u.broken.Store(true)
	}
	return n, err
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.ReadCloser.Close()
}

func (u *upload) isBroken() bool { return u != nil && u.broken.Load() }
