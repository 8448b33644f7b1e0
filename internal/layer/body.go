package layer

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// OnClose has release called when the body of resp is closed. If there is no body,
// or it is a connection that has left HTTP and its context behind, that is now.
func OnClose(resp *http.Response, release func()) {
	_, writable := resp.Body.(io.Writer)
	tunnel := resp.StatusCode == http.StatusSwitchingProtocols || resp.Request != nil && resp.Request.Method == http.MethodConnect
	if resp.Body == nil || resp.Body == http.NoBody || writable && tunnel {
		release()
		return
	}
	resp.Body = &releasingBody{resp.Body, release}
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// Bounds on reading a body that nobody wants.
const (
	maxDrain  = 256 << 10
	drainTime = 50 * time.Millisecond
)

// Drain reads r to its end if that is near, in bytes and in time. A read may still be
// under way when it returns, for the caller to end by closing the body.
func Drain(r io.Reader) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.CopyN(io.Discard, r, maxDrain) // the reader keeps any error that matters
	}()
	timer := time.NewTimer(drainTime)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
}

// Discard closes a response so that its connection is likely to be used again.
func Discard(resp *http.Response) {
	if resp.Body != http.NoBody && resp.ContentLength <= maxDrain {
		Drain(resp.Body)
	}
	_ = resp.Body.Close() // it is not wanted
}

// A Loan is a request body that cannot be made again, in the hands of one attempt. If
// that attempt reads none of it, it can be taken back for another.
type Loan struct {
	body io.ReadCloser

	mu                   sync.Mutex
	given, closed, taken bool
}

// Lend returns a loan of body. The lender must call TakeBack with success, or Give.
func Lend(body io.ReadCloser) *Loan { return &Loan{body: body} }

var errTakenBack = errors.New("the request's body has gone to another attempt")

func (l *Loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	over := l.taken || l.closed
	l.given = l.given || !over
	l.mu.Unlock()
	if over {
		return 0, errTakenBack
	}
	return l.body.Read(p)
}

// Close closes the body, unless it may yet be taken back.
func (l *Loan) Close() error { return l.set(&l.closed) }

// Give makes the body the attempt's for good.
func (l *Loan) Give() { _ = l.set(&l.given) }

// set closes the body when it has been both given and closed.
func (l *Loan) set(flag *bool) error {
	l.mu.Lock()
	was := *flag
	*flag = true
	due := !was && l.given && l.closed && !l.taken
	l.mu.Unlock()
	if due {
		return l.body.Close()
	}
	return nil
}

// TakeBack reports whether the body is untouched, and if so ends the loan.
func (l *Loan) TakeBack() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.taken = !l.given
	return l.taken
}

// WithBody returns a shallow copy of req with another body.
func WithBody(req *http.Request, body io.ReadCloser) *http.Request {
	r := *req
	r.Body = body
	return &r
}
