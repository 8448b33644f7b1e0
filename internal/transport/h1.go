package transport

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ramjet/ramjet/internal/engine"
	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

var (
	errStale      = errors.New("the server closed an idle connection")
	errNoResponse = fmt.Errorf("the server closed the connection without a response: %w", io.EOF)
	errUnasked    = errors.New("the server switched protocols without being asked")
)

// exchange makes an HTTP/1 request, on the caller's goroutine.
func (c *conn) exchange(call *Call, l lease) *Error {
	// Nothing reads an idle connection, so it is looked at before it is trusted. If
	// the whole request is at hand, that look is free: see engine.Direct.
	pooled := l.reused || l.idleSince != 0
	whole := call.source == nil || call.inlineBody()
	cork := c.proven && whole && c.direct != nil && call.trace == nil
	if pooled && !cork && !c.alive(call, l) {
		c.close()
		return &Error{Phase: PhaseSend, Err: errStale, retry: retryAlways}
	}
	call.traceConn(l)
	out, err := c.encode(call, whole)
	if err != nil {
		_ = c.origin.release(c) // it has not been touched
		return &Error{Phase: PhaseSend, Err: err}
	}

	c.watchdog.start(call.ctx, call.Deadline)
	if cork {
		c.direct.Cork()
	}
	written, writeErr := c.io.Write(out)
	call.traceHead("Host")
	var u *h1Upload
	if whole || writeErr != nil {
		traceWrote(call.trace, writeErr)
	} else {
		u = &h1Upload{upload: newUpload(call), conn: c, chunked: h1.ChunksRequest(&call.Request)}
		u.start(u)
	}

	// Even after a failed write there may be a response, which says more.
	call.in.Reset()
	err = call.in.Fill(c.io)
	failure := Error{Phase: PhaseResponse, Sent: true}
	switch {
	case cork && c.direct.Corked(), pooled && written == 0:
		failure = Error{Phase: PhaseSend, Err: errStale, retry: retryAlways}
	case err != nil:
		if failure.Err = err; errors.Is(err, io.EOF) {
			failure.Err = errNoResponse
		}
		if pooled {
			failure.retry = retryIdempotent
		}
	default:
		call.traceFirstByte()
		if failure.Err = c.readResponse(call, u); failure.Err == nil {
			if c.deliver(call, u, writeErr == nil); u == nil {
				call.source.close()
			}
			return nil
		}
	}
	return c.fail(failure, u, writeErr)
}

func (c *conn) fail(failure Error, u *h1Upload, writeErr error) *Error {
	if writeErr != nil || u != nil && !u.finished() {
		failure.Phase = PhaseSend
	}
	quiet := c.watchdog.stop()
	c.close()
	if u != nil {
		u.decide(false)
		if err := u.bodyErr.Load(); err != nil {
			return &Error{Phase: PhaseSend, Sent: true, Err: *err}
		}
	}
	if failure.retry == retryIdempotent && quiet {
		c.origin.closeIdle(0) // they have been idle for longer, and the next try is the last
	}
	return &failure
}

func (c *conn) encode(call *Call, whole bool) (out []byte, err error) {
	r, prefix := &call.Request, ""
	lines := len(r.Header.Lines)
	if c.forwarded {
		if prefix = "http://"; c.proxyAuth != "" {
			r.Header.Add("Proxy-Authorization", c.proxyAuth)
		}
	}
	out = h1.AppendRequest(call.out[:0], r, prefix)
	r.Header.Lines = r.Header.Lines[:lines]
	if whole && call.source != nil {
		out, err = call.source.appendAll(out)
	}
	call.out = out
	return out, err
}

// probeTime is how long a connection that cannot be looked at without waiting is
// given to show that it has ended.
const probeTime = time.Millisecond

// deafTime ends that wait on an adapter which accepts deadlines and ignores them.
const deafTime = time.Second

// alive reports whether an idle connection has neither ended nor been sent anything.
// It reads through any TLS, which has messages of its own.
func (c *conn) alive(call *Call, l lease) bool {
	if c.direct != nil {
		var b [1]byte
		c.direct.SetIdle(true)
		_, err := c.io.Read(b[:])
		c.direct.SetIdle(false)
		return errors.Is(err, engine.ErrIdle)
	}
	// The wait is worth it only if sending again would not put things right.
	patient := !call.idempotent() || call.source != nil || l.idleSince != 0 && now()-l.idleSince >= 10*probeTime
	c.watchdog.start(call.ctx, call.Deadline)
	silent := c.silent(patient)
	return c.watchdog.stop() && silent
}

// silent is alive for a connection that has only blocking reads. A deadline that
// passes before a read has begun keeps it from looking at all, so another goroutine
// ends the read once it is under way: at once, or if patient after probeTime.
func (c *conn) silent(patient bool) bool {
	if c.io.SetReadDeadline(time.Now().Add(settleTime)) != nil {
		return true
	}
	guard := time.AfterFunc(deafTime, c.close)
	var reading atomic.Bool
	var ender sync.WaitGroup
	ender.Go(func() {
		for ; !reading.Load(); patient = true {
			runtime.Gosched()
		}
		if patient {
			time.Sleep(probeTime)
		}
		_ = c.io.SetReadDeadline(epoch) // or else the first deadline stands
	})
	b := make([]byte, 1)
	reading.Store(true)
	_, err := c.io.Read(b)
	ender.Wait()
	return guard.Stop() && errors.Is(err, os.ErrDeadlineExceeded) && c.io.SetReadDeadline(time.Time{}) == nil
}

// readResponse reads heads up to the final one. Together they have one limit.
func (c *conn) readResponse(call *Call, u *h1Upload) error {
	r := &call.Reply
	for room := c.origin.t.cfg.MaxHeadBytes; ; room -= len(r.Buf) {
		if err := readHead(&call.in, c.io, r, room, call.Request.Method); err != nil {
			return err
		}
		if !r.Interim() {
			break
		}
		if r.Status == http.StatusContinue && u != nil {
			u.decide(true)
		}
		if err := call.traceInterim(r); err != nil {
			return err
		}
	}
	if r.Status == http.StatusSwitchingProtocols && !call.Route.OnlyHTTP1 {
		return errUnasked
	}
	if u != nil {
		// A server that has begun a good response may yet read the body.
		u.source.commit()
		c.uploading.Store(u.source)
		u.decide(r.Status < 300 && !r.Close || r.Tunnel)
	}
	return nil
}

// readHead reads a head into r, where it stays valid until the next Fill of in.
func readHead(in *wire.Input, from io.Reader, r *message.Reply, limit int, method string) error {
	var parser h1.ResponseParser
	r.Reset()
	for {
		n, fault := parser.Parse(r, in.Unread(), limit, method)
		if fault != nil {
			return fault
		}
		if n > 0 {
			in.Consume(n)
			return nil
		}
		if err := in.Fill(from); err == io.EOF {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
	}
}

// deliver hands over what follows the head. If it has all come already, the
// connection is free before the caller has read a byte.
func (c *conn) deliver(call *Call, u *h1Upload, wroteAll bool) {
	r, rest := &call.Reply, call.in.Unread()
	call.TLS = c.tls
	reusable := wroteAll && !r.Close && !call.Close
	length := r.ContentLength
	if r.Bodiless {
		length = 0
	}
	switch {
	case r.Tunnel:
		c.watchdog.stop()
		c.origin.detach(c)
		call.Body = newTunnel(c, rest, u)
	case length >= 0 && int64(len(rest)) >= length:
		call.Content = rest[:length]
		c.finish(reusable && int64(len(rest)) == length, u, call.trace)
	default:
		call.Body = newH1Body(c, call, u, reusable)
	}
}

// finish ends an exchange whose response is over, or is given up.
func (c *conn) finish(reusable bool, u *h1Upload, trace *httptrace.ClientTrace) {
	if u != nil {
		reusable = reusable && u.settle()
		c.uploading.Store(nil)
		defer u.source.close()
	}
	if !c.watchdog.stop() || !reusable {
		c.close()
		return
	}
	c.proven = true
	if err := c.origin.release(c); trace != nil && trace.PutIdleConn != nil {
		trace.PutIdleConn(err)
	}
}
