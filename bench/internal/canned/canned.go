//go:build linux

// Package canned is the ceiling for servers. It finds where each request ends,
// parses nothing, and answers with fixed bytes from a bare epoll loop.
package canned

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/sys/unix"

	"github.com/ramjet/ramjet/bench/internal/frames"
	"github.com/ramjet/ramjet/bench/internal/poll"
)

// A Reply is the answer to every request. It has the headers that real servers send.
type Reply struct {
	Type, Body string
	Close      bool // ends an HTTP/1.1 connection
}

// An answerer is one connection's state. It appends the answers to the requests in
// its input, and returns the input that it cannot use yet.
type answerer func(in, out []byte) (rest, answers []byte)

type conn struct {
	answer answerer
	rest   []byte
}

// Serve speaks HTTP/1.1 or HTTP/2 in cleartext, to requests with no body. It returns only on failure.
func Serve(addr string, h2 bool, r Reply) error {
	set, err := poll.New()
	if err != nil {
		return err
	}
	listener, err := set.Listen(addr)
	if err != nil {
		return err
	}
	newAnswerer := r.http1()
	if h2 {
		newAnswerer = r.http2()
	}
	conns := map[int]*conn{}
	buf, out := make([]byte, 64<<10), []byte(nil)
	for {
		events, err := set.Next()
		if err != nil {
			return err
		}
		for _, e := range events {
			fd := int(e.Fd)
			if fd == listener {
				if fd, _, err = unix.Accept(listener); err == nil {
					conns[fd], err = &conn{answer: newAnswerer()}, set.Watch(fd)
				}
				if err != nil {
					return err
				}
				continue
			}
			in, err := poll.Receive(fd, buf)
			if out = out[:0]; err == nil {
				out = conns[fd].take(in, out)
				err = poll.Send(fd, out)
			}
			if err != nil || r.Close && len(out) > 0 {
				_ = unix.Close(fd)
			}
		}
	}
}

func (c *conn) take(in, out []byte) []byte {
	if len(c.rest) > 0 {
		in = append(c.rest, in...)
	}
	in, out = c.answer(in, out)
	c.rest = append(c.rest[:0], in...)
	return out
}

func date() string { return time.Now().UTC().Format(http.TimeFormat) }

func (r Reply) http1() func() answerer {
	reply := fmt.Sprintf("HTTP/1.1 200 OK\r\nDate: %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n", date(), r.Type, len(r.Body))
	if r.Close {
		reply += "Connection: close\r\n"
	}
	reply += "\r\n" + r.Body
	answer := func(in, out []byte) (_, _ []byte) {
		for {
			_, rest, found := bytes.Cut(in, []byte("\r\n\r\n"))
			if !found {
				return in, out
			}
			in, out = rest, append(out, reply...)
		}
	}
	return func() answerer { return answer }
}

// http2 answers each HEADERS frame. It ignores flow control, which load generators open wide.
func (r Reply) http2() func() answerer {
	first, later := frames.Blocks(":status", "200", "date", date(), "content-type", r.Type, "content-length", strconv.Itoa(len(r.Body)))
	body := []byte(r.Body)
	return func() answerer {
		block, begun := first, false
		return func(in, out []byte) (_, _ []byte) {
			if !begun {
				if len(in) < len(http2.ClientPreface) {
					return in, out
				}
				begun, in = true, in[len(http2.ClientPreface):]
				out = frames.Frame{Type: http2.FrameSettings}.Append(out)
			}
			for {
				f, rest, ok := frames.Cut(in)
				if !ok {
					return in, out
				}
				if in = rest; f.Type != http2.FrameHeaders {
					out = f.AppendAck(out)
					continue
				}
				out = frames.Frame{Type: http2.FrameHeaders, Flags: http2.FlagHeadersEndHeaders, Stream: f.Stream, Payload: block}.Append(out)
				out = frames.Frame{Type: http2.FrameData, Flags: http2.FlagDataEndStream, Stream: f.Stream, Payload: body}.Append(out)
				block = later
			}
		}
	}
}
