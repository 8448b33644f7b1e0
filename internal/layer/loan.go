package layer

import (
	"errors"
	"io"
	"sync"
)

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
