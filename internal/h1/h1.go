// Package h1 reads and writes HTTP/1.0 and HTTP/1.1 messages (RFC 9112). It
// does no I/O and has no clock: bytes go in, and heads, content and errors come
// out. The same input gives the same result however it is split.
package h1

import "net/http"

// An Error is a fault in the peer's message. The connection cannot be used
// further, since where the next message starts is unknown.
type Error struct {
	Status int    // what a server should answer
	Reason string // never quotes the input
}

func (e *Error) Error() string { return "malformed HTTP message: " + e.Reason }

func malformed(reason string) *Error { return &Error{http.StatusBadRequest, reason} }

// ErrCutShort is for a head whose sender closed before its end.
var ErrCutShort = malformed("the head is incomplete")

var (
	errRequestLine     = malformed("invalid request line")
	errStatusLine      = malformed("invalid status line")
	errReplySize       = malformed("response head too large")
	errTarget          = malformed("invalid request target")
	errFieldName       = malformed("invalid header name")
	errFieldValue      = malformed("invalid header value")
	errFolded          = malformed("obsolete header line folding")
	errNoHost          = malformed("missing Host header")
	errManyHosts       = malformed("more than one Host header")
	errHost            = malformed("invalid Host header")
	errLength          = malformed("invalid Content-Length")
	errLengthsDiffer   = malformed("differing Content-Length headers")
	errLengthAndCoding = malformed("both Content-Length and Transfer-Encoding")
	errCodingIn10      = malformed("Transfer-Encoding in HTTP/1.0")
	errTrailerName     = malformed("Trailer names a framing header")
	errChunkSize       = malformed("invalid chunk size")
	errChunkLine       = malformed("invalid or overlong chunk extension")
	errChunkEnd        = malformed("chunk does not end with CRLF")
	errChunkOverhead   = malformed("chunk extensions outweigh the content")
	errTrailerSize     = malformed("trailer section too large")

	errVersion     = &Error{http.StatusHTTPVersionNotSupported, "unsupported protocol version"}
	errCoding      = &Error{http.StatusNotImplemented, "unsupported transfer encoding"}
	errExpectation = &Error{http.StatusExpectationFailed, "unsupported expectation"}
	errHeadSize    = &Error{http.StatusRequestHeaderFieldsTooLarge, "request head too large"}
)
