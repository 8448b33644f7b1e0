// Package sse sends server-sent events, over any version of HTTP.
package sse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ramjet/ramjet"
)

// Options are a stream's settings. nil and the zero value are good defaults.
type Options struct {
	// Heartbeat is how long a stream may be quiet before a comment is sent, which keeps
	// proxies from closing it and finds a client that has gone. 0 means 15 seconds, and a
	// negative time never.
	Heartbeat time.Duration

	// WriteTimeout bounds each write, in place of the server's bound on the whole response.
	// 0 means 30 seconds, and a negative time none.
	WriteTimeout time.Duration
}

// A Stream is a response that is a stream of events. It is safe for concurrent use, and may
// be kept: once it has ended, Send fails.
type Stream struct {
	ctx    context.Context
	end    context.CancelCauseFunc
	lastID string
	opts   Options

	mu        sync.Mutex // held through a write
	w         http.ResponseWriter
	control   *http.ResponseController
	heartbeat *time.Timer
	buf       []byte
}

// Serve answers a request with a stream, and calls f to fill it. The stream ends when f
// returns, which f should do when the stream's context ends. An error of f's that is due to
// that is not returned.
func Serve(c *ramjet.Context, opts *Options, f func(*Stream) error) error {
	w, r := c.HTTP()
	return ServeHTTP(w, r, opts, f)
}

var errEnded = errors.New("sse: the stream has ended")

// ServeHTTP is Serve for an http.Handler, under any server. Only Ramjet's ends the stream
// when it shuts down.
func ServeHTTP(w http.ResponseWriter, r *http.Request, opts *Options, f func(*Stream) error) error {
	s := &Stream{w: w, control: http.NewResponseController(w), lastID: r.Header.Get("Last-Event-Id")}
	if opts != nil {
		s.opts = *opts
	}
	s.opts.Heartbeat, s.opts.WriteTimeout = cmp.Or(s.opts.Heartbeat, 15*time.Second), cmp.Or(s.opts.WriteTimeout, 30*time.Second)
	h := w.Header()
	h.Set("Content-Type", "text/event-stream")
	h.Set("X-Accel-Buffering", "no") // for nginx
	if h.Del("Content-Length"); h["Cache-Control"] == nil {
		h.Set("Cache-Control", "no-cache")
	}
	if w.WriteHeader(http.StatusOK); r.Method == http.MethodHead {
		return nil
	}
	s.ctx, s.end = context.WithCancelCause(r.Context())
	defer s.finish()
	s.mu.Lock()
	if s.opts.Heartbeat > 0 {
		s.heartbeat = time.AfterFunc(s.opts.Heartbeat, s.beat)
	}
	err := s.write(nil)
	s.mu.Unlock()
	if errors.Is(err, http.ErrNotSupported) {
		return fmt.Errorf("sse: the response cannot be flushed: %w", err)
	} else if err != nil {
		return nil // the client has gone
	}
	if draining := ramjet.Draining(s.ctx); draining != nil {
		go func() {
			select {
			case <-draining:
				s.end(http.ErrServerClosed)
			case <-s.ctx.Done():
			}
		}()
	}
	err = f(s)
	if s.ctx.Err() != nil && (errors.Is(err, s.ctx.Err()) || errors.Is(err, context.Cause(s.ctx))) {
		return nil
	}
	return err
}

// finish waits out any write, so that none comes after the handler has returned.
func (s *Stream) finish() {
	s.end(errEnded)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heartbeat != nil {
		s.heartbeat.Stop()
	}
	s.setDeadline() // for the end of the response
	s.w, s.control = nil, nil
}

// Context returns a context that ends when the client goes away, a write fails, or the server
// begins to shut down.
func (s *Stream) Context() context.Context { return s.ctx }

// LastEventID returns the ID of the last event that a client which is reconnecting had, or "".
func (s *Stream) LastEventID() string { return s.lastID }

// Send sends an event at once. It fails if the stream has ended, or, sending nothing, if the
// event's ID or Type has a line break or NUL.
func (s *Stream) Send(e Event) error {
	if err := e.check(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	text := e.append(s.buf[:0])
	if cap(text) <= maxKept {
		s.buf = text
	}
	return s.write(text)
}

// maxKept bounds the buffer that a stream keeps between events.
const maxKept = 4 << 10

func (s *Stream) beat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.write([]byte(":\n\n")) // a failure ends the context
}

// write is called with s.mu.
func (s *Stream) write(p []byte) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	s.setDeadline()
	_, err := s.w.Write(p)
	if err == nil {
		err = s.control.Flush()
	}
	if err != nil {
		s.end(err)
		return context.Cause(s.ctx)
	}
	// Over HTTP/2 a deadline ends even a stream that is not being written to.
	_ = s.control.SetWriteDeadline(time.Time{})
	if s.heartbeat != nil {
		s.heartbeat.Reset(s.opts.Heartbeat)
	}
	return nil
}

func (s *Stream) setDeadline() {
	var deadline time.Time
	if s.opts.WriteTimeout > 0 {
		deadline = time.Now().Add(s.opts.WriteTimeout)
	}
	_ = s.control.SetWriteDeadline(deadline) // a writer that has none needs none lifted
}
