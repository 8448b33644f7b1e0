package exchange

import (
	"bufio"
	"net"
	"net/http"
	"strconv"

	"github.com/ramjet/ramjet/internal/message"
)

// maxPending is how much content is held back, as in net/http. A response that
// ends within it gets a Content-Length, and small writes share a chunk.
func (e *Exchange) maxPending() int {
	if e.Request.Major > 1 {
		return 4096
	}
	return 2048
}

// Written returns the response's status, or 0, and the size of its content so far.
func (e *Exchange) Written() (status int, size int64) { return e.Response.Status, e.written }

// Short reports whether less content was written than the head declares.
func (e *Exchange) Short() bool { return e.written < e.Response.Length }

// Overran reports whether the handler tried to write more than the head declares.
func (e *Exchange) Overran() bool { return e.state&overrun != 0 }

// CheckStatus panics, as net/http does, unless status has three digits.
func CheckStatus(status int) {
	if status < 100 || status > 999 {
		panic("invalid WriteHeader code " + strconv.Itoa(status))
	}
}

// WriteHeader sends an interim response or begins the final one, which must not
// have begun. Response.Header must not change after the latter.
func (e *Exchange) WriteHeader(status int) {
	CheckStatus(status)
	r := &e.Response
	if message.IsInterim(status) {
		_ = e.stream.WriteInterim(status, &r.Header) // the next write fails too
		return
	}
	r.Status = status
	if declared := r.Header.Special(message.ContentLength); declared != "" {
		n, err := strconv.ParseInt(declared, 10, 64)
		if err != nil || n < 0 {
			e.Conn().Logger.Error("http: invalid Content-Length in a response", "value", declared)
			n = -1
		}
		r.Length = n
	}
}

// Send is a whole response, in place of WriteHeader and Write. contentType, which
// must be clean, is used unless the header has one.
func (e *Exchange) Send(status int, contentType string, content []byte) error {
	r := &e.Response
	if r.Header.Has&message.ContentType == 0 {
		r.Type = contentType
	}
	if status > 999 || !message.BodyAllowed(status) || r.Header.Has&message.ContentLength != 0 || e.state != 0 {
		e.WriteHeader(status)
		_, err := e.Write(content)
		return err
	}
	r.Status, r.Length, e.written = status, int64(len(content)), int64(len(content))
	return e.sendHead(content, true)
}

// Write adds content to the response, and begins it if need be.
func (e *Exchange) Write(p []byte) (int, error) {
	if err := e.admit(len(p)); err != nil || len(p) == 0 {
		return 0, err
	}
	size, maxPending := len(p), e.maxPending()
	if len(e.pending) > 0 && len(e.pending)+len(p) > maxPending {
		n := maxPending - len(e.pending)
		e.pending, p = append(e.pending, p[:n]...), p[n:]
		if err := e.drain(false); err != nil {
			return 0, err
		}
	}
	if len(p) <= maxPending {
		e.pending = append(e.pending, p...)
	} else if err := e.pass(p, false); err != nil {
		return 0, err
	}
	if e.written == e.Response.Length && e.written > 2*int64(maxPending) {
		// net/http would have sent it by now, and the handler may have more to do.
		return size, e.Flush()
	}
	return size, nil
}

// admit begins the response if need be, and accounts for n bytes of content.
func (e *Exchange) admit(n int) error {
	r := &e.Response
	switch {
	case e.state&hijacked != 0:
		return http.ErrHijacked
	case e.state&aborted != 0:
		return http.ErrAbortHandler
	case r.Status == 0:
		e.WriteHeader(http.StatusOK)
	}
	switch {
	case n == 0:
	case !message.BodyAllowed(r.Status):
		return http.ErrBodyNotAllowed
	case r.Length >= 0 && int64(n) > r.Length-e.written || e.state&overrun != 0:
		e.state |= overrun // no later content may take the place of this
		return http.ErrContentLength
	}
	e.written += int64(n)
	return nil
}

// drain gives the stream what is pending, and the head if it has not had it.
func (e *Exchange) drain(last bool) error {
	content := e.pending
	e.pending = e.pending[:0]
	return e.pass(content, last)
}

func (e *Exchange) pass(content []byte, last bool) error {
	if e.state&headSent != 0 {
		if len(content) == 0 {
			return nil
		}
		return e.stream.WriteBody(content)
	}
	// An empty answer to HEAD says nothing of the length that GET would have.
	r := &e.Response
	framed := message.ContentLength
	if e.Request.Major == 1 {
		framed |= message.Trailer | message.TransferEncoding // these need chunks
	}
	if last && r.Header.Has&framed == 0 &&
		message.BodyAllowed(r.Status) && (len(content) > 0 || e.Request.KnownMethod != http.MethodHead) {
		r.Length = int64(len(content))
	}
	return e.sendHead(content, last)
}

func (e *Exchange) sendHead(content []byte, whole bool) error {
	r := &e.Response
	if r.Type == "" && len(content) > 0 && r.Header.Has&message.ContentType == 0 &&
		r.Header.Special(message.ContentEncoding) == "" && r.Header.Special(message.TransferEncoding) == "" {
		r.Type = http.DetectContentType(content)
	}
	e.state |= headSent
	return e.stream.WriteHead(r, content, whole)
}

// Flush sends what has been written, and begins the response if need be.
func (e *Exchange) Flush() error {
	if err := e.admit(0); err != nil {
		return err
	}
	if err := e.drain(false); err != nil {
		return err
	}
	return e.stream.Flush()
}

// Hijack hands the connection to the handler, after what has been written.
func (e *Exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if e.state&hijacked != 0 {
		return nil, nil, http.ErrHijacked
	}
	if e.Response.Status != 0 {
		if err := e.Flush(); err != nil {
			return nil, nil, err
		}
	}
	conn, rw, err := e.stream.Hijack()
	if err == nil {
		e.state |= hijacked
	}
	return conn, rw, err
}
