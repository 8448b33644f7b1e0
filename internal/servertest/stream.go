package servertest

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
)

// Stream is a request of a Peer's, and what has come back so far.
type Stream struct {
	ID      uint32
	Interim []*Response
	Head    *Response // without its body; nil until it arrives
	Body    []byte    // less what Read has taken
	Ended   bool      // by END_STREAM
	Reset   bool
	Code    http2.ErrCode // of the first reset

	p       *Peer
	credit  int // for sending, relative to the server's setting
	granted int // for receiving, relative to ours
}

// Fields returns the fields of an HTTP/2 request.
func Fields(method, path string, fields ...string) []string {
	return append([]string{":method: " + method, ":scheme: https", ":authority: test", ":path: " + path}, fields...)
}

// Get sends a whole GET request.
func (p *Peer) Get(path string, fields ...string) *Stream {
	return p.Open(true, Fields(http.MethodGet, path, fields...)...)
}

// Post sends the head of a POST request.
func (p *Peer) Post(path string, fields ...string) *Stream {
	return p.Open(false, Fields(http.MethodPost, path, fields...)...)
}

// Open starts a stream with exactly these fields, and ends it if end.
func (p *Peer) Open(end bool, fields ...string) *Stream {
	return p.Next().Headers(end, fields...)
}

// Next returns the next stream, on which nothing has been sent.
func (p *Peer) Next() *Stream {
	s := &Stream{ID: p.nextID, p: p}
	p.streams[s.ID] = s
	p.nextID += 2
	return s
}

// Headers sends a header block, with CONTINUATION frames if it needs them.
func (s *Stream) Headers(end bool, fields ...string) *Stream {
	block := s.p.Encode(fields...)
	n := min(len(block), frameSize)
	_ = s.p.Framer.WriteHeaders(http2.HeadersFrameParam{StreamID: s.ID, BlockFragment: block[:n], EndStream: end, EndHeaders: n == len(block)})
	for block = block[n:]; len(block) > 0; block = block[n:] {
		n = min(len(block), frameSize)
		_ = s.p.Framer.WriteContinuation(s.ID, n == len(block), block[:n])
	}
	return s
}

// Window returns what the stream may still send, the connection's window aside.
func (s *Stream) Window() int {
	if size, ok := s.p.Settings[http2.SettingInitialWindowSize]; ok {
		return int(size) + s.credit
	}
	return InitialWindow + s.credit
}

// Send sends content, waiting for window. It stops if the stream is reset.
func (s *Stream) Send(content string) *Stream {
	s.p.Conn.t.Helper()
	for content != "" {
		if s.p.Until("window", func() bool { return s.Reset || min(s.Window(), s.p.Window) > 0 }); s.Reset {
			break
		}
		n := min(len(content), frameSize, s.Window(), s.p.Window)
		s.Data(content[:n], false)
		content = content[n:]
	}
	return s
}

// Data sends one DATA frame, whatever the windows say.
func (s *Stream) Data(content string, end bool) *Stream {
	s.credit -= len(content)
	s.p.Window -= len(content)
	_ = s.p.Framer.WriteData(s.ID, end, []byte(content))
	return s
}

// End ends the request, with trailers if there are any.
func (s *Stream) End(trailers ...string) *Stream {
	switch {
	case s.Reset:
		return s
	case len(trailers) > 0:
		return s.Headers(true, trailers...)
	}
	return s.Data("", true)
}

// Cancel resets the stream.
func (s *Stream) Cancel() { _ = s.p.Framer.WriteRSTStream(s.ID, http2.ErrCodeCancel) }

// Grant lets the server send n more bytes on the stream.
func (s *Stream) Grant(n int) {
	s.granted += n
	_ = s.p.Framer.WriteWindowUpdate(s.ID, uint32(n))
}

// Over reports whether the response has ended, one way or the other.
func (s *Stream) Over() bool { return s.Ended || s.Reset }

// Await waits for the head and n bytes of the body, or for the end.
func (s *Stream) Await(n int) *Stream {
	s.p.Conn.t.Helper()
	s.p.Until(strconv.Itoa(n)+" bytes of a response", func() bool { return s.Head != nil && len(s.Body) >= n || s.Over() })
	return s
}

// Read takes content from Body, waiting for some.
func (s *Stream) Read(p []byte) (int, error) {
	switch s.Await(1); {
	case len(s.Body) > 0:
		n := copy(p, s.Body)
		s.Body = s.Body[n:]
		return n, nil
	case s.Ended:
		return 0, io.EOF
	}
	return 0, io.ErrUnexpectedEOF
}

// Response waits for the end of the response.
func (s *Stream) Response() *Response {
	s.p.Conn.t.Helper()
	s.p.Until("the end of a response", s.Over)
	return s.response()
}

func (s *Stream) response() *Response {
	var res Response
	if s.Head != nil {
		res = *s.Head
	}
	res.Body, res.Cut = string(s.Body), !s.Ended
	return &res
}

// Expect waits for the response, which must be whole and have this status and body.
func (s *Stream) Expect(status int, body string) *Response {
	s.p.Conn.t.Helper()
	res := s.Response()
	if res.Status != status || res.Body != body || res.Cut {
		s.p.Conn.t.Fatalf("stream %d: want status %d and body %s, got\n%v", s.ID, status, Abridge(body), s)
	}
	return res
}

// ExpectReset waits for a reset with this code. Only NO_ERROR may follow a whole
// response.
func (s *Stream) ExpectReset(code http2.ErrCode) {
	s.p.Conn.t.Helper()
	s.p.Until("a reset", func() bool { return s.Reset || s.Ended && code != http2.ErrCodeNo })
	if !s.Reset || s.Code != code {
		s.p.Conn.t.Fatalf("stream %d: want a reset with %v, got %v after\n%v", s.ID, code, s.Code, s)
	}
}

// String describes what has arrived, as Response.String does.
func (s *Stream) String() string {
	var b strings.Builder
	for _, res := range s.Interim {
		b.WriteString(res.String())
	}
	b.WriteString(s.response().String())
	if s.Reset && !s.Ended {
		b.WriteString("reset " + s.Code.String() + "\n")
	}
	return b.String()
}

// onFrame reports whether the server was entitled to send the frame.
func (s *Stream) onFrame(frame http2.Frame) bool {
	switch f := frame.(type) {
	case *http2.WindowUpdateFrame:
		s.credit += int(f.Increment)
	case *http2.RSTStreamFrame:
		if !s.Reset {
			s.Reset, s.Code = true, f.ErrCode
		}
	case *http2.MetaHeadersFrame:
		return !s.Over() && s.onHeaders(f)
	case *http2.DataFrame:
		return !s.Over() && s.Head != nil && s.onData(f)
	}
	return true
}

func (s *Stream) onHeaders(f *http2.MetaHeadersFrame) bool {
	res := &Response{Line: "HTTP/2 " + f.PseudoValue("status"), Header: http.Header{}}
	res.Status, _ = strconv.Atoi(f.PseudoValue("status"))
	for _, field := range f.RegularFields() {
		res.Header.Add(field.Name, field.Value)
	}
	s.Ended = f.StreamEnded()
	switch {
	case s.Head != nil:
		s.Head.Trailer = res.Header
		return s.Ended && res.Status == 0
	case res.Status < 200:
		s.Interim = append(s.Interim, res)
		return !s.Ended && res.Status >= 100
	}
	s.Head = res
	return true
}

func (s *Stream) onData(f *http2.DataFrame) bool {
	p, n := s.p, int(f.Length)
	s.Body, s.Ended = append(s.Body, f.Data()...), f.StreamEnded()
	if n == 0 {
		return true
	}
	s.granted -= n
	if p.granted -= n; p.granted < 0 || p.streamGrant+s.granted < 0 {
		return false
	}
	if !p.KeepsCredit {
		p.Batch(func() {
			if p.Grant(n); !s.Ended {
				s.Grant(n)
			}
		})
	}
	return true
}
