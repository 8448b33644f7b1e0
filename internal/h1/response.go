package h1

import (
	"net/http"
	"strconv"

	"github.com/ramjet/ramjet/internal/message"
)

// A Framing is how the end of a response's content is shown (RFC 9112, 6.3).
type Framing uint8

// The framings.
const (
	NoContent Framing = iota
	ByLength
	Chunked
	UntilClose
)

// ResponseFraming chooses the framing for a response to req.
func ResponseFraming(req *message.Request, r *message.Response) Framing {
	if req.KnownMethod == http.MethodHead || !message.BodyAllowed(r.Status) {
		return NoContent
	}
	coding := r.Header.Special(message.TransferEncoding)
	switch {
	case r.Length >= 0 && (coding == "" || coding == "identity"):
		return ByLength
	case isHTTP10(req) || coding == "identity":
		return UntilClose
	}
	return Chunked
}

func isHTTP10(req *message.Request) bool { return req.Major == 1 && req.Minor == 0 }

// AppendResponse appends the head of a final response to req. last says that the
// connection will close afterwards. date is used unless r has its own.
func AppendResponse(b []byte, req *message.Request, r *message.Response, framing Framing, last bool, date string) []byte {
	old := isHTTP10(req)
	b = appendStatusLine(b, old, r.Status)

	omit := message.ContentLength
	if framing != Chunked || r.Header.Special(message.TransferEncoding) == "chunked" {
		omit |= message.TransferEncoding
	}
	if r.Status == http.StatusNotModified {
		omit |= message.ContentType
	}
	connection := ""
	switch {
	case last && r.Status != http.StatusSwitchingProtocols:
		if !message.HasToken(r.Header.Special(message.Connection), "close") {
			omit |= message.Connection
			if !old {
				connection = "Connection: close\r\n"
			}
		}
	case old && r.Header.Has&message.Connection == 0:
		connection = "Connection: keep-alive\r\n"
	}
	b = appendLines(b, &r.Header, omit)

	if r.Type != "" && omit&message.ContentType == 0 {
		b = append(b, "Content-Type: "...)
		b = append(b, r.Type...)
		b = append(b, "\r\n"...)
	}
	if r.Header.Has&message.Date == 0 {
		b = append(b, "Date: "...)
		b = append(b, date...)
		b = append(b, "\r\n"...)
	}
	switch {
	case framing == Chunked:
		b = append(b, "Transfer-Encoding: chunked\r\n"...)
	case framing != UntilClose && r.Length >= 0 && message.BodyAllowed(r.Status):
		b = append(b, "Content-Length: "...)
		b = appendDecimal(b, r.Length)
		b = append(b, "\r\n"...)
	}
	if connection != "" {
		b = append(b, connection...)
	}
	return append(b, "\r\n"...)
}

// AppendInterim appends a 1xx response.
func AppendInterim(b []byte, status int, h *message.Header) []byte {
	b = appendStatusLine(b, false, status)
	b = appendLines(b, h, message.ContentLength|message.TransferEncoding)
	return append(b, "\r\n"...)
}

// AppendRefusal appends a whole response that tells the peer of err.
func AppendRefusal(b []byte, err *Error, date string) []byte {
	text := strconv.Itoa(err.Status) + " " + http.StatusText(err.Status) + ": " + err.Reason + "\n"
	r := message.Response{Status: err.Status, Length: int64(len(text)), Type: "text/plain; charset=utf-8"}
	b = AppendResponse(b, &message.Request{Major: 1, Minor: 1}, &r, ByLength, true, date)
	return append(b, text...)
}

// AppendChunkLine appends the line before a chunk of n bytes, which is not 0.
// The chunk must be followed by ChunkEnd.
func AppendChunkLine(b []byte, n int) []byte {
	return append(strconv.AppendInt(b, int64(n), 16), "\r\n"...)
}

// ChunkEnd follows a chunk's content.
const ChunkEnd = "\r\n"

// AppendLastChunk appends the end of chunked content.
func AppendLastChunk(b []byte, trailer *message.Header) []byte {
	b = append(b, "0\r\n"...)
	b = appendLines(b, trailer, message.ContentLength|message.TransferEncoding|message.Trailer)
	return append(b, "\r\n"...)
}

func appendLines(b []byte, h *message.Header, omit message.Kind) []byte {
	for i := range h.Lines {
		if line := &h.Lines[i]; line.Kind&omit == 0 {
			b = append(b, line.Name...)
			b = append(b, ": "...)
			b = append(b, line.Value...)
			b = append(b, "\r\n"...)
		}
	}
	return b
}

// statusLines has the HTTP/1.1 line for each status that has a name.
var statusLines = func() (lines [600]string) {
	for status := range lines {
		if text := http.StatusText(status); text != "" {
			lines[status] = "HTTP/1.1 " + strconv.Itoa(status) + " " + text + "\r\n"
		}
	}
	return lines
}()

func appendStatusLine(b []byte, old bool, status int) []byte {
	start := len(b)
	switch {
	case status == http.StatusOK:
		b = append(b, "HTTP/1.1 200 OK\r\n"...)
	case status < len(statusLines) && statusLines[status] != "":
		b = append(b, statusLines[status]...)
	default:
		code := strconv.Itoa(status)
		b = append(b, "HTTP/1.1 "+code+" status code "+code+"\r\n"...)
	}
	if old {
		b[start+len("HTTP/1.")] = '0'
	}
	return b
}

func appendDecimal(b []byte, n int64) []byte {
	switch {
	case n < 10:
		return append(b, byte('0'+n))
	case n < 100:
		return append(b, byte('0'+n/10), byte('0'+n%10))
	}
	return strconv.AppendInt(b, n, 10)
}
