package ramjet

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/ramjet/ramjet/internal/exchange"
	"github.com/ramjet/ramjet/internal/message"
)

// A trackingWriter is the http.ResponseWriter that a Context writes to and hands
// out. It notes what passes, and hides nothing that the writer beneath can do.
// Handlers may keep it, so it is never reused and knows no Context.
type trackingWriter struct {
	http.ResponseWriter
	status int
	size   int64

	outer *trackingWriter            // outside the wrapped middleware that made ResponseWriter
	call  atomic.Pointer[bridgeCall] // the latest call of wrapped middleware with this writer

	// cut is 0, abortAlways, or the status of a response that is incomplete.
	// A handler that has outlived its middleware may set it at any time.
	cut atomic.Int32

	encodes    bool // the writer came with a Content-Encoding
	wantDuplex bool // the server must be asked for full duplex
	duplex     bool // it has been
}

const abortAlways = -1

func track(w http.ResponseWriter, outer *trackingWriter) *trackingWriter {
	_, encodes := w.Header()["Content-Encoding"]
	return &trackingWriter{ResponseWriter: w, outer: outer, encodes: encodes}
}

// abort reaches outwards at once, before middleware that buffers can pass on what
// it has as if it were whole.
func (w *trackingWriter) abort(cut int32) {
	for ; w != nil; w = w.outer {
		w.cut.Store(cut)
	}
}

func (w *trackingWriter) aborted() bool {
	cut := int(w.cut.Load())
	return cut == abortAlways || cut != 0 && cut == w.status
}

// direct reports whether what is written goes to a Server unchanged.
func (w *trackingWriter) direct() bool {
	_, ok := w.ResponseWriter.(*exchange.Writer)
	return ok
}

// Unwrap serves http.ResponseController.
func (w *trackingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// begin notes the response's status, and reports whether it may go on.
func (w *trackingWriter) begin(status int) error {
	if w.status == 0 {
		w.status = status
	}
	if w.aborted() {
		return http.ErrAbortHandler
	}
	return nil
}

// heldBack is how much of a response net/http keeps until the handler returns.
const heldBack = 2048

// mayStream asks a foreign server for full duplex if n more bytes, or a flush for
// -1, would start the response on its way.
func (w *trackingWriter) mayStream(n int) {
	if w.wantDuplex && (n < 0 || w.size+int64(n) > heldBack) {
		w.wantDuplex = false
		w.duplex = http.NewResponseController(w.ResponseWriter).EnableFullDuplex() == nil
	}
}

func (w *trackingWriter) WriteHeader(status int) {
	exchange.CheckStatus(status)
	if message.IsInterim(status) || w.begin(status) == nil {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *trackingWriter) Write(p []byte) (int, error) {
	if err := w.begin(http.StatusOK); err != nil {
		return 0, err
	}
	w.mayStream(len(p))
	n, err := w.ResponseWriter.Write(p)
	w.size += int64(n)
	return n, err
}

func (w *trackingWriter) WriteString(s string) (int, error) {
	if err := w.begin(http.StatusOK); err != nil {
		return 0, err
	}
	w.mayStream(len(s))
	n, err := io.WriteString(w.ResponseWriter, s)
	w.size += int64(n)
	return n, err
}

func (w *trackingWriter) ReadFrom(src io.Reader) (int64, error) {
	// The response begins with the first byte, and a source may fail before it.
	var first int64
	if w.status == 0 {
		n, err := io.Copy(struct{ io.Writer }{w}, io.LimitReader(src, message.SniffSize))
		if first = n; err != nil || n < message.SniffSize {
			return n, err
		}
	}
	if w.aborted() {
		return first, http.ErrAbortHandler
	}
	w.mayStream(-1)
	n, err := io.Copy(w.ResponseWriter, src)
	w.size += n
	return first + n, err
}

func (w *trackingWriter) Flush() { _ = w.FlushError() }

func (w *trackingWriter) FlushError() error {
	if err := w.begin(http.StatusOK); err != nil {
		return err
	}
	w.mayStream(-1)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *trackingWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, rw, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil && w.status == 0 {
		w.status = http.StatusSwitchingProtocols // nothing more can be rendered
	}
	return conn, rw, err
}

// CloseNotify is deprecated in net/http, but Gin's streaming asserts it.
func (w *trackingWriter) CloseNotify() <-chan bool {
	if notifier, ok := findWriter[interface{ CloseNotify() <-chan bool }](w.ResponseWriter); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// findWriter returns the outermost T among w and the writers that it wraps.
func findWriter[T any](w http.ResponseWriter) (T, bool) {
	for {
		found, ok := w.(T)
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if ok || !wraps {
			return found, ok
		}
		w = wrapper.Unwrap()
	}
}
