package filter

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/ramjet/ramjet/internal/message"
)

// A Writer is an http.ResponseWriter with a filter before it. A goroutine that outlives the
// handler gets errors from it, and never reaches an encoder that has gone to another response.
type Writer struct {
	w      http.ResponseWriter
	isHead bool

	mu       sync.Mutex
	filter   Filter // nil once it has had its say
	status   int
	head     http.Header // as it was when the response began, if that is held back
	hold     int
	declared int64 // the handler's Content-Length, or -1
	written  int64
	held     []byte
	encoder  Encoder
	ended    bool
}

// NewWriter returns a Writer, which must be finished or abandoned.
func NewWriter(w http.ResponseWriter, f Filter, method string) *Writer {
	return &Writer{w: w, filter: f, isHead: method == http.MethodHead, declared: -1}
}

var errEnded = errors.New("http: ResponseWriter used after its handler returned")

// Header implements http.ResponseWriter.
func (w *Writer) Header() http.Header { return w.w.Header() }

// Unwrap serves http.ResponseController.
func (w *Writer) Unwrap() http.ResponseWriter { return w.w }

// WriteHeader implements http.ResponseWriter.
func (w *Writer) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.begin(status)
}

func (w *Writer) begin(status int) {
	switch {
	case w.ended || w.status != 0:
		return
	case message.IsInterim(status):
		w.w.WriteHeader(status)
		return
	}
	h := w.Header()
	w.status, w.hold = status, w.filter.Hold(h, status)
	if n, ok := message.ParseLength(h.Get("Content-Length")); ok {
		w.declared = n
	}
	// A declared trailer that is set while the head is held could not be told from a header.
	if !message.BodyAllowed(status) || h["Trailer"] != nil || w.declared > int64(w.hold) && h["Content-Type"] != nil {
		_ = w.stream(nil) // with nothing held, it cannot fail
	} else {
		w.head = h.Clone()
	}
}

// restoreHeader undoes the changes that came after the response began, as these must not count
// whether or not it was held back. Trailers stay.
func (w *Writer) restoreHeader() http.Header {
	h := w.Header()
	if w.head != nil {
		maps.DeleteFunc(h, func(name string, _ []string) bool { return !strings.HasPrefix(name, http.TrailerPrefix) })
		maps.Copy(w.head, h)
		maps.Copy(h, w.head)
	}
	return h
}

// stream sends the head and what is held. more is what will be written next.
func (w *Writer) stream(more []byte) error {
	f, held := w.filter, w.held
	if f == nil {
		return nil
	}
	w.filter, w.held = nil, nil
	start := append(held, more[:min(len(more), message.SniffSize)]...) //nolint:gocritic // held keeps its length
	var status int
	if status, w.encoder = f.Stream(w.restoreHeader(), w.status, start, w.w); w.encoder != nil {
		w.Header().Del("Content-Length")
	}
	w.w.WriteHeader(status)
	_, err := w.pass(held)
	return err
}

func (w *Writer) pass(p []byte) (int, error) {
	switch {
	case len(p) == 0:
		return 0, nil
	case w.encoder != nil:
		return w.encoder.Write(p)
	}
	return w.w.Write(p)
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch w.begin(http.StatusOK); {
	case w.ended:
		return 0, errEnded
	case w.declared >= 0 && w.written+int64(len(p)) > w.declared:
		return 0, http.ErrContentLength
	}
	if w.written += int64(len(p)); w.filter != nil && len(w.held)+len(p) <= w.hold {
		w.held = append(w.held, p...)
		return len(p), nil
	}
	if err := w.stream(p); err != nil {
		return 0, err
	}
	return w.pass(p)
}

// ReadFrom keeps sendfile for content that is left as it is.
func (w *Writer) ReadFrom(src io.Reader) (int64, error) {
	w.mu.Lock()
	if w.filter != nil || w.encoder != nil || w.ended {
		w.mu.Unlock()
		return io.Copy(struct{ io.Writer }{w}, src)
	}
	w.mu.Unlock() // src may block for longer than the handler lives
	n, err := io.Copy(w.w, src)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written += n
	return n, err
}

// FlushError serves http.ResponseController.
func (w *Writer) FlushError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flush()
}

func (w *Writer) flush() error {
	if w.begin(http.StatusOK); w.ended {
		return errEnded
	}
	err := w.stream(nil)
	if err == nil && w.encoder != nil {
		err = w.encoder.Flush()
	}
	if err != nil {
		return err
	}
	return http.NewResponseController(w.w).Flush()
}

// Hijack implements http.Hijacker.
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status != 0 {
		if err := w.flush(); err != nil {
			return nil, nil, err
		}
	}
	conn, rw, err := http.NewResponseController(w.w).Hijack()
	w.ended = w.ended || err == nil
	return conn, rw, err
}

var errShort = errors.New("the response is shorter than its Content-Length")

// Finish sends the rest of the response. After an error that must be aborted.
func (w *Writer) Finish() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended || w.status == 0 {
		w.ended = true
		return nil
	}
	w.ended = true
	// An empty answer to HEAD says nothing of the content that GET would have.
	unseen, short := w.isHead && w.written == 0, w.written < w.declared
	if w.filter != nil && !unseen && !short {
		status, content := Apply(w.filter, w.restoreHeader(), w.status, w.held)
		w.w.WriteHeader(status)
		_, _ = w.pass(content) // failing to means that the client has gone
		return nil
	}
	if err := w.stream(nil); err != nil || w.encoder == nil || unseen {
		return err
	}
	if short {
		return errShort // which the client could no longer tell
	}
	return w.encoder.Close()
}

// Abandon ends w, and drops what it holds.
func (w *Writer) Abandon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = true
}

// Apply passes a whole response through f, and keeps any Content-Length true.
func Apply(f Filter, h Header, status int, content []byte) (int, []byte) {
	size := len(content)
	if status, content = f.Whole(h, status, content); len(content) != size && h.Get("Content-Length") != "" {
		h.Set("Content-Length", strconv.Itoa(len(content)))
	}
	return status, content
}
