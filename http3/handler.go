package http3

import (
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

// ServeHTTP does for a request what Ramjet's server would and quic-go's does not.
func (c *companion) ServeHTTP(inner http.ResponseWriter, r *http.Request) {
	conn, w := r.Context().Value(connectionKey{}).(*connection), &writer{quicWriter: inner.(quicWriter)}
	conn.running.Add(1)
	c.Count(1, 0)
	returned := false
	defer func() {
		conn.answered(w.size)
		if r.MultipartForm != nil {
			_ = r.MultipartForm.RemoveAll() // nobody is left to tell
		}
		if !returned || w.status >= http.StatusInternalServerError {
			c.Count(0, 1)
		}
		if !returned {
			c.abort(conn, r, recover())
		}
	}()
	c.handle(conn, w, r)
	w.finish()
	returned = true
}

func (c *companion) handle(conn *connection, w *writer, r *http.Request) {
	if !r.TLS.HandshakeComplete && !layer.IsSafe(r.Method) { // RFC 8470, 3
		select {
		case <-conn.quic.HandshakeComplete():
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	// These fail only on a stream that has ended.
	if d := c.HTTP.ReadTimeout; d > 0 {
		_ = w.SetReadDeadline(time.Now().Add(d))
	}
	if d := c.HTTP.WriteTimeout; d > 0 {
		_ = w.SetWriteDeadline(time.Now().Add(d))
	}
	// RFC 9110, 10.1.1. It cannot wait for the first read, which may be on another goroutine.
	if expect := r.Header["Expect"]; expect != nil && message.HasToken(expect[0], "100-continue") {
		w.WriteHeader(http.StatusContinue)
	}
	if r.RequestURI != "*" || c.HTTP.DisableGeneralOptionsHandler {
		c.HTTP.Handler.ServeHTTP(w, r)
	}
}

// abort ends a request whose handler has panicked with value, or for nil called runtime.Goexit.
func (c *companion) abort(conn *connection, r *http.Request, value any) {
	if value == nil {
		// quic-go would leave the stream open for ever, and offers no way to reset it.
		_ = conn.quic.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeInternalError), "") // it never fails
		return
	}
	if value != http.ErrAbortHandler { //nolint:errorlint // as in net/http, only the value itself is silent
		c.Logger.Error("http: panic serving", "remote", r.RemoteAddr, "panic", value, "stack", string(debug.Stack()))
	}
	panic(http.ErrAbortHandler)
}

// quicWriter is all that quic-go's response writer can do.
type quicWriter interface {
	http.ResponseWriter
	http3.HTTPStreamer
	http3.Settingser
	FlushError() error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// A writer notes the status, and keeps fields that are set after it out of the head, which
// quic-go encodes only when it has to.
type writer struct {
	quicWriter
	status int
	size   int64
	date   [1]string
	late   http.Header // what Header returns once there is a status
}

func (w *writer) Header() http.Header {
	if w.status == 0 {
		return w.quicWriter.Header()
	}
	if w.late == nil {
		w.late = w.quicWriter.Header().Clone()
	}
	return w.late
}

// dates spares each request formatting the time, and the growth of its stack for that.
var dates message.DateCache

func (w *writer) addDate() {
	h := w.quicWriter.Header()
	if _, set := h["Date"]; !set {
		w.date[0] = dates.Now()
		h["Date"] = w.date[:]
	}
}

func (w *writer) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.addDate()
	}
	if w.quicWriter.WriteHeader(status); w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
}

func (w *writer) Write(p []byte) (int, error) {
	if w.begin(); w.size == 0 && len(p) > 0 && message.BodyAllowed(w.status) {
		w.detectType(p)
	}
	w.size += int64(len(p))
	return w.quicWriter.Write(p)
}

func (w *writer) FlushError() error {
	w.begin()
	return w.quicWriter.FlushError()
}

func (w *writer) Flush() { _ = w.FlushError() }

// EnableFullDuplex has nothing to do, as over HTTP/2.
func (w *writer) EnableFullDuplex() error { return nil }

// detectType does what quic-go would not for a HEAD or a large write, once there is a status.
func (w *writer) detectType(start []byte) {
	h := w.quicWriter.Header()
	if _, set := h["Content-Type"]; !set && h.Get("Content-Encoding") == "" {
		h.Set("Content-Type", http.DetectContentType(start))
	}
}

func (w *writer) begin() {
	if w.status == 0 {
		w.addDate()
		w.status = http.StatusOK
	}
}

// finish passes on the trailers among the late fields.
func (w *writer) finish() {
	if w.late == nil {
		return
	}
	h := w.quicWriter.Header()
	declared := map[string]bool{}
	for name := range message.Items(h["Trailer"]) {
		declared[http.CanonicalHeaderKey(name)] = true
	}
	for name, values := range w.late {
		if declared[name] || strings.HasPrefix(name, http.TrailerPrefix) {
			h[name] = values
		}
	}
}
