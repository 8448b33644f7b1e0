package exchange

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/view"
)

var errFinished = errors.New("http: ResponseWriter used after its handler returned")

// A Writer is an exchange's http.ResponseWriter. A goroutine that outlives the
// handler gets errors from it, and never reaches the exchange's next request.
type Writer struct {
	header  http.Header
	request *http.Request

	// Either lock allows reading e. Deadlines are set under control, so that
	// they can end a write that is blocked under mu.
	mu, control sync.Mutex
	e           *Exchange // nil once the handler has returned

	notice *closeNotice // guarded by control
}

type closeNotice struct {
	gone chan bool
	stop func() bool
}

func (w *Writer) init(e *Exchange, r *http.Request) *Writer {
	w.e, w.request = e, r
	if lines := e.Response.Header.Lines; len(lines) > 0 {
		w.header = make(http.Header, len(lines))
		for _, line := range lines {
			w.header[line.Name] = append(w.header[line.Name], line.Value)
		}
	}
	return w
}

// Header implements http.ResponseWriter.
func (w *Writer) Header() http.Header {
	if w.header == nil {
		w.header = http.Header{}
	}
	return w.header
}

// WriteHeader implements http.ResponseWriter.
func (w *Writer) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e := w.e; {
	case e == nil:
	case e.state&hijacked != 0:
		e.Conn().Logger.Warn("http: response.WriteHeader on hijacked connection", "from", Caller())
	case e.Response.Status != 0:
		e.Conn().Logger.Warn("http: superfluous response.WriteHeader call", "from", Caller())
	default:
		w.writeHeader(status)
	}
}

// writeHeader copies the header as it stands, since later changes do not count.
func (w *Writer) writeHeader(status int) {
	h := &w.e.Response.Header
	h.Reset()
	names := make([]string, 0, 16)
	for name := range w.header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		switch {
		case message.IsToken(name):
			h.Has |= message.KindOf(name)
			for _, value := range w.header[name] {
				h.Add(name, value)
			}
		case strings.HasPrefix(name, http.TrailerPrefix):
			h.Has |= message.Trailer
		}
	}
	w.e.WriteHeader(status)
}

// begin starts the response if the handler has not. w.mu is held.
func (w *Writer) begin() error {
	switch {
	case w.e == nil:
		return errFinished
	case w.e.Response.Status == 0 && w.e.state&hijacked == 0:
		w.writeHeader(http.StatusOK)
	}
	return nil
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.begin(); err != nil {
		return 0, err
	}
	return w.e.Write(p)
}

// WriteString implements io.StringWriter.
func (w *Writer) WriteString(s string) (int, error) { return w.Write(view.Bytes(s)) }

// ReadFrom implements io.ReaderFrom.
func (w *Writer) ReadFrom(src io.Reader) (int64, error) { return copyTo(w, src) }

func (w *Writer) copied(p []byte, flush bool) error {
	return w.locked(func(e *Exchange) error { return e.copied(p, flush) })
}

func (w *Writer) typed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.e != nil && w.e.typed()
}

func (w *Writer) sendFile(file *io.LimitedReader) (n int64, err error) {
	err = w.locked(func(e *Exchange) error {
		n, err = e.sendFile(file)
		return err
	})
	return n, err
}

// locked begins the response and calls f.
func (w *Writer) locked(f func(*Exchange) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.begin(); err != nil {
		return err
	}
	return f(w.e)
}

// Flush implements http.Flusher.
func (w *Writer) Flush() { _ = w.FlushError() }

// FlushError serves http.ResponseController.
func (w *Writer) FlushError() error { return w.locked((*Exchange).Flush) }

// Hijack implements http.Hijacker.
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.e == nil {
		return nil, nil, errFinished
	}
	return w.e.Hijack()
}

// EnableFullDuplex serves http.ResponseController.
func (w *Writer) EnableFullDuplex() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.e == nil {
		return errFinished
	}
	w.e.FullDuplex = true
	return nil
}

// SetReadDeadline serves http.ResponseController.
func (w *Writer) SetReadDeadline(t time.Time) error { return w.setDeadline(Stream.SetReadDeadline, t) }

// SetWriteDeadline serves http.ResponseController.
func (w *Writer) SetWriteDeadline(t time.Time) error {
	return w.setDeadline(Stream.SetWriteDeadline, t)
}

func (w *Writer) setDeadline(set func(Stream, time.Time) error, t time.Time) error {
	w.control.Lock()
	defer w.control.Unlock()
	if w.e == nil {
		return errFinished
	}
	return set(w.e.stream, t)
}

// CloseNotify implements http.CloseNotifier, which Gin's streaming still needs.
func (w *Writer) CloseNotify() <-chan bool {
	w.control.Lock()
	defer w.control.Unlock()
	if w.e == nil {
		return nil
	}
	if w.notice == nil {
		gone := make(chan bool, 1)
		w.notice = &closeNotice{gone, context.AfterFunc(w.e.ctx, func() { gone <- true })}
	}
	return w.notice.gone
}

// finish takes the last of the header from the handler and cuts w loose.
func (w *Writer) finish() {
	w.mu.Lock()
	e := w.e
	if e.state&(aborted|hijacked) == 0 {
		_ = w.begin() // cannot fail before w.e is cleared
		if e.state&headSent != 0 && e.Response.Length < 0 || e.Response.Header.Has&message.Trailer != 0 || e.Request.Major > 1 {
			w.collectTrailers()
		}
	}
	w.control.Lock()
	w.e = nil
	if w.notice != nil {
		w.notice.stop()
	}
	w.control.Unlock()
	w.mu.Unlock()
	if form := w.request.MultipartForm; form != nil {
		_ = form.RemoveAll() // nobody is left to tell
	}
}

func (w *Writer) collectTrailers() {
	trailer := &w.e.Trailer
	add := func(name string, values []string) {
		if message.IsToken(name) {
			for _, value := range values {
				trailer.Add(name, value)
			}
		}
	}
	for name, values := range w.header {
		if name, ok := strings.CutPrefix(name, http.TrailerPrefix); ok {
			add(name, values)
		}
	}
	var names []string
	for _, line := range w.e.Response.Header.Lines {
		if line.Kind == message.Trailer {
			names = message.AppendTrailerNames(names, line.Value)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if httpguts.ValidTrailerHeader(name) {
			add(name, w.header[name])
		}
	}
	slices.SortStableFunc(trailer.Lines, func(a, b message.Line) int { return strings.Compare(a.Name, b.Name) })
}
