package transport

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/ramjet/ramjet/internal/message"
)

// continueTimeout is how long a body waits for 100 (Continue), which a server need
// not send (RFC 9110, 10.1.1).
const continueTimeout = time.Second

var errUnwanted = errors.New("the server answered without asking for the request body")

// An upload sends a body that may be large or slow in coming. It has a goroutine of
// its own, so that the caller can take an early response, or be cancelled, while the
// body or the server is blocked.
type upload struct {
	source  *source
	trace   *httptrace.ClientTrace
	trailer http.Header
	verdict chan bool // on whether to send a body that waits; nil if it does not
	done    chan struct{}
	err     error // once done
}

// An uploadTarget is a protocol's side of an upload.
type uploadTarget interface {
	// sendContent sends p, and then, if trailer is not nil, the end.
	sendContent(p []byte, trailer *message.Header) error

	// failUpload ends the exchange, whose request cannot be completed.
	failUpload(err error)
}

func newUpload(c *Call) *upload {
	u := &upload{source: c.source, trace: c.trace, trailer: c.Trailer, done: make(chan struct{})}
	if c.AwaitContinue {
		u.verdict = make(chan bool, 1)
	}
	return u
}

func (u *upload) start(target uploadTarget) {
	body := u.source.reader()
	go func() {
		u.err = u.run(body, target)
		close(u.done)
		traceWrote(u.trace, u.err)
	}()
}

// decide ends the wait for 100 (Continue), if it is the first to. u may be nil.
func (u *upload) decide(send bool) {
	if u != nil {
		select {
		case u.verdict <- send:
		default:
		}
	}
}

func (u *upload) wanted() bool {
	if u.verdict == nil {
		return true
	}
	if u.trace != nil && u.trace.Wait100Continue != nil {
		u.trace.Wait100Continue()
	}
	select {
	case send := <-u.verdict:
		return send
	case <-time.After(continueTimeout):
		return true
	}
}

type uploadBuffer [64 << 10]byte

var uploadBuffers = sync.Pool{New: func() any { return new(uploadBuffer) }}

func (u *upload) run(body io.Reader, target uploadTarget) error {
	if !u.wanted() {
		return errUnwanted
	}
	buf := uploadBuffers.Get().(*uploadBuffer)
	defer uploadBuffers.Put(buf)
	for {
		n, err := body.Read(buf[:])
		var trailer *message.Header
		if err == io.EOF {
			trailer, err = trailerLines(u.trailer)
		}
		if err != nil {
			target.failUpload(err)
			return err
		}
		if err := target.sendContent(buf[:n], trailer); err != nil || trailer != nil {
			return err
		}
	}
}

func trailerLines(trailer http.Header) (*message.Header, error) {
	lines := new(message.Header)
	for name, values := range trailer {
		for _, value := range values {
			if !message.IsToken(name) || !message.IsValue(value) {
				return nil, fmt.Errorf("invalid trailer %q", name)
			}
			lines.Add(name, value)
		}
	}
	return lines, nil
}
