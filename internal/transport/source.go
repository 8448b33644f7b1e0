package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// maxRecorded is how much is kept of a body that cannot be made anew, in case the
// request has to be sent again.
const maxRecorded = 256 << 10

// A source is a request's body, checked against its length. An attempt that has
// failed may still be blocked in reading it, so each reads through a reader of its
// own, and what a stale one gets is kept for the next.
type source struct {
	r      io.Reader
	length int64 // -1 if unknown
	closed atomic.Bool
	shared atomic.Bool // another goroutine may be reading r

	reading sync.Mutex // held through a read of r

	mu       sync.Mutex
	records  bool // recorded has all that has been read
	recorded []byte
	read     int64
	busy     bool // a read of r is under way
	err      error
	attempt  int
}

var errAbandoned = errors.New("the attempt was abandoned")

// nopCloser is the type that http.NewRequest and GetBody put around a body in memory.
var nopCloser = reflect.TypeOf(io.NopCloser(new(bytes.Reader)))

// inMemory reports whether r is known never to block.
func inMemory(r io.Reader) bool {
	switch r.(type) {
	case *bytes.Buffer, *bytes.Reader, *strings.Reader:
		return true
	}
	if v := reflect.ValueOf(r); v.IsValid() && v.Type() == nopCloser && v.NumField() == 1 && v.Field(0).CanInterface() {
		inner, _ := v.Field(0).Interface().(io.Reader)
		return inMemory(inner)
	}
	return false
}

// close closes the body, if that can be done and has not been. s may be nil. Some
// bodies, such as a server's, do not close until their Read returns.
func (s *source) close() {
	if s == nil || s.closed.Swap(true) {
		return
	}
	if closer, ok := s.r.(io.Closer); ok && s.shared.Load() {
		go closer.Close()
	} else if ok {
		_ = closer.Close() // it has been read, or is no longer wanted
	}
}

// rewind ends the current attempt, and reports whether a new one can have it all.
func (s *source) rewind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempt++
	return (s.records || s.read == 0 && !s.busy) && (s.err == nil || s.err == io.EOF)
}

// commit says that there will be no further attempt.
func (s *source) commit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = false
}

// reader returns the current attempt's view of the body.
func (s *source) reader() *sourceReader {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared.Store(true)
	return &sourceReader{source: s, attempt: s.attempt}
}

type sourceReader struct {
	*source
	attempt int
	offset  int64
}

// Read returns io.EOF together with the last bytes of a body of known length. A body
// that turns out longer never gets so far, so that no server takes a part for all.
func (r *sourceReader) Read(p []byte) (int, error) {
	s := r.source
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.offset == s.read {
		// What is recorded does not wait for a stale attempt's Read to return.
		s.mu.Unlock()
		s.reading.Lock()
		defer s.reading.Unlock()
		s.mu.Lock()
	}
	switch {
	case r.attempt != s.attempt:
		return 0, errAbandoned
	case r.offset < s.read:
		n := copy(p, s.recorded[r.offset:])
		if r.offset += int64(n); r.offset == s.read {
			return n, s.err
		}
		return n, nil
	case s.err != nil:
		return 0, s.err
	}

	s.busy = true
	s.mu.Unlock()
	n, err := s.readChecked(p)
	if err != nil {
		s.shared.Store(false)
		s.close()
	}
	s.mu.Lock()
	s.busy, s.err = false, err
	s.read += int64(n)
	r.offset = s.read
	stale := r.attempt != s.attempt
	if stale || s.records && s.read <= maxRecorded {
		s.recorded = append(s.recorded, p[:n]...)
	} else {
		s.records, s.recorded = false, nil
	}
	if stale {
		return 0, errAbandoned
	}
	return n, err
}

func (s *source) readChecked(p []byte) (int, error) {
	left := s.length - s.read
	if s.length >= 0 && int64(len(p)) > left {
		p = p[:left]
	}
	n, err := 0, error(nil)
	if len(p) > 0 {
		n, err = s.r.Read(p)
	}
	switch left -= int64(n); {
	case s.length < 0:
	case left > 0 && err == io.EOF:
		return n, fmt.Errorf("the request body has %d bytes, but ContentLength is %d", s.length-left, s.length)
	case left == 0 && err == nil:
		var extra [1]byte
		if _, err = io.ReadFull(s.r, extra[:]); err == nil {
			err = fmt.Errorf("the request body is longer than its ContentLength of %d", s.length)
		}
	}
	return n, err
}

// appendAll appends a whole body of known length.
func (s *source) appendAll(b []byte) ([]byte, error) {
	r := sourceReader{source: s, attempt: s.attempt}
	for b = slices.Grow(b, int(s.length)); ; {
		n, err := r.Read(b[len(b):cap(b)])
		if b = b[:len(b)+n]; err == io.EOF {
			return b, nil
		} else if err != nil {
			return b, err
		}
	}
}
