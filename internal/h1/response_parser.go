package h1

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// A ResponseParser parses response heads in place. Its zero value is ready.
type ResponseParser struct{ lines }

// Parse is like RequestParser.Parse, for the response to a request with the given
// method. It may overwrite the line breaks of folded fields (RFC 9112, 5.2).
func (p *ResponseParser) Parse(r *message.Reply, buf []byte, limit int, method string) (int, *Error) {
	buf = buf[:min(len(buf), limit)]
	n, err := p.parse(r, buf)
	if n == 0 && err == nil {
		if len(buf) < limit {
			return 0, nil
		}
		err = errReplySize
	}
	p.lines = lines{}
	if err == nil {
		r.Buf = buf[:n]
		err = frameResponse(r, method)
	}
	if err != nil {
		return 0, err
	}
	return n, nil
}

func (p *ResponseParser) parse(r *message.Reply, buf []byte) (int, *Error) {
	// A peer that speaks something else may never send a line break.
	if n := min(len(buf), len("HTTP/")); string(buf[:n]) != "HTTP/"[:n] {
		return 0, errStatusLine
	}
	if p.stalled(buf) {
		return 0, nil
	}
	if p.next == 0 {
		if p.next = statusLine(r, buf); p.next == 0 {
			return 0, p.fail(buf, 0, errStatusLine)
		}
	}
	for {
		n, err := p.fields(&r.Head, buf)
		if err != errFolded || len(r.Fields) == 0 {
			return n, err
		}
		if err := p.unfold(&r.Fields[len(r.Fields)-1].Value, buf); err != nil {
			return 0, err
		}
	}
}

// unfold joins the whole line at p.next to the value before it.
func (p *ResponseParser) unfold(value *message.Span, buf []byte) *Error {
	end := p.next + bytes.IndexByte(buf[p.next:], '\n')
	more := bytes.Trim(bytes.TrimSuffix(buf[p.next:end], []byte("\r")), " \t")
	if !message.IsValue(string(more)) {
		return errFieldValue
	}
	if at := int(value.End); len(more) > 0 {
		if value.Len() > 0 {
			buf[at] = ' '
			at++
		}
		value.End = uint32(at + copy(buf[at:], more))
	}
	p.next = end + 1
	return nil
}

// statusLine parses the first line (RFC 9112, 4). It returns the index after it, or
// 0 if it is incomplete or wrong.
func statusLine(r *message.Reply, buf []byte) int {
	const least = len("HTTP/1.1 200")
	if len(buf) <= least || string(buf[:len("HTTP/1.")]) != "HTTP/1." || buf[7]-'0' > 9 || buf[8] != ' ' {
		return 0
	}
	hundreds, tens, units := buf[9]-'0', buf[10]-'0', buf[11]-'0'
	if hundreds-1 > 8 || tens > 9 || units > 9 {
		return 0
	}
	end := least
	if buf[least] == ' ' {
		end = message.ValueEnd(buf, least)
	}
	r.Major, r.Minor = 1, buf[7]-'0'
	r.Status, r.StatusText = int(hundreds)*100+int(tens)*10+int(units), message.NewSpan(9, end)
	return lineEnd(buf, end)
}

// frameResponse applies RFC 9112, 6.3.
func frameResponse(r *message.Reply, method string) *Error {
	var s semantics
	for _, f := range r.Fields {
		switch name := r.View(f.Name); {
		case name[0]|0x20 == 'c' && len(name) == len("Content-Encoding") && message.EqualFold(name, "Content-Encoding"):
			r.Encoded = true
		case mayMatter(name):
			if err := s.add(name, r.View(f.Value)); err != nil {
				return err
			}
		}
	}
	r.Close = s.close || r.Minor == 0 && !s.keepAlive
	if r.ContentLength = -1; s.lengthText != "" {
		r.ContentLength = s.length
	}
	switch {
	case r.Status == http.StatusSwitchingProtocols || method == http.MethodConnect && r.Status/100 == 2:
		r.Tunnel, r.Close, r.ContentLength = true, true, -1
	case method == http.MethodHead:
		r.Bodiless = true
	case !message.BodyAllowed(r.Status):
		r.Bodiless, r.ContentLength = true, 0
	case s.codings == 0:
		r.Close = r.Close || r.ContentLength < 0
	case r.Minor == 0:
		return errCodingIn10
	case s.codings > 1 || !s.chunked:
		return errCoding
	case s.forbiddenTrailer:
		return errTrailerName
	default:
		// With a length too, something on the way may have framed it otherwise.
		r.Chunked, r.Close, r.ContentLength = true, r.Close || r.ContentLength >= 0, -1
	}
	return nil
}

// AppendRequest appends a request's head. prefix goes before the target, to make it
// absolute for a proxy.
func AppendRequest(b []byte, r *message.Outgoing, prefix string) []byte {
	b = append(append(b, r.Method...), ' ')
	if prefix != "" && strings.HasPrefix(r.Target, "/") {
		b = append(append(b, prefix...), r.Authority...)
	}
	b = append(b, r.Target...)
	b = append(b, " HTTP/1.1\r\nHost: "...)
	b = append(b, r.Authority...)
	b = append(b, "\r\n"...)
	b = appendLines(b, &r.Header, 0)
	switch {
	case r.SendsLength():
		b = append(b, "Content-Length: "...)
		b = append(appendDecimal(b, r.Length), "\r\n"...)
	case ChunksRequest(r):
		b = append(b, "Transfer-Encoding: chunked\r\n"...)
	}
	return append(b, "\r\n"...)
}

// ChunksRequest reports whether r's content is to be sent in chunks.
func ChunksRequest(r *message.Outgoing) bool { return r.Length < 0 && r.Method != http.MethodConnect }
