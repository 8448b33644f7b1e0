package h1

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/internal/message"
)

// A response is all that comes of reading one.
type response struct {
	head, body       string
	status, used     int
	closes, complete bool
	trailer          string
	err              *Error
}

// readResponse parses a response whose bytes come step at a time. The buffer moves,
// but keeps what the parser wrote to it.
func readResponse(wire, method string, step int) (p response, r *message.Reply) {
	var parser ResponseParser
	r = new(message.Reply)
	var buf []byte
	for p.used == 0 {
		if len(buf) == len(wire) {
			return p, r
		}
		buf = append(buf[:len(buf):len(buf)], wire[len(buf):min(len(buf)+step, len(wire))]...)
		if p.used, p.err = parser.Parse(r, buf, testLimit, method); p.err != nil {
			return p, r
		}
	}
	p.head = fmt.Sprintf("1.%d %s %s length=%d", r.Minor, r.Text(r.StatusText), describeFields(&r.Head), r.ContentLength)
	p.status, p.closes = r.Status, r.Close
	var body Body
	untilClose := r.ContentLength < 0 && !r.Chunked
	switch {
	case r.Bodiless || r.Tunnel:
	case untilClose:
		body.Reset(math.MaxInt64)
	default:
		body.Reset(r.ContentLength)
	}
	p.body, p.used, p.err = readBody(&body, wire, p.used, len(buf), step)
	if p.complete = body.Done() || untilClose; p.complete {
		p.trailer = describeFields(&body.Trailer)
	}
	return p, r
}

const okLine = "HTTP/1.1 200 OK\r\n"

var acceptedResponses = []struct {
	method, wire, head, body string
	closes                   bool
}{
	{"GET", okLine + "content-length:  2 \r\n\r\nhiNEXT", "1.1 200 OK [content-length=2] length=2", "hi", false},
	{"GET", "HTTP/1.1 404\nA:\n\nrest", "1.1 404 [A=] length=-1", "rest", true},
	{"GET", "HTTP/1.0 200 Très bien\r\nContent-Length: 0\r\n\r\n", "1.0 200 Très bien [Content-Length=0] length=0", "", true},
	{"GET", "HTTP/1.0 204 X\r\nConnection: keep-alive\r\n\r\n", "1.0 204 X [Connection=keep-alive] length=0", "", false},
	{"GET", "HTTP/1.1 304 X\r\nContent-Length: 4\r\nConnection: a, Close\r\n\r\nNEXT", "1.1 304 X [Content-Length=4][Connection=a, Close] length=0", "", true},
	{"GET", "HTTP/1.1 103 X\r\n\r\nNEXT", "1.1 103 X  length=0", "", false},
	{"GET", "HTTP/1.1 101 X\r\n\r\nNEXT", "1.1 101 X  length=-1", "", true},
	{"GET", okLine + "A: a \r\n b\r\n \r\n\tc\r\nContent-Length:\r\n 1\r\n\r\nxNEXT", "1.1 200 OK [A=a b c][Content-Length=1] length=1", "x", false},
	{"GET", okLine + "Transfer-Encoding: Chunked\r\n\r\n2\r\nhi\r\n0\r\nA: b\r\n\r\nNEXT", "1.1 200 OK [Transfer-Encoding=Chunked] length=-1", "hi", false},
	{"GET", okLine + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "1.1 200 OK [Content-Length=1][Transfer-Encoding=chunked] length=-1", "", true},
	{"HEAD", okLine + "Content-Length: 4\r\n\r\nNEXT", "1.1 200 OK [Content-Length=4] length=4", "", false},
	{"CONNECT", okLine + "Content-Length: 4\r\n\r\nNEXT", "1.1 200 OK [Content-Length=4] length=-1", "", true},
	{"CONNECT", "HTTP/1.1 403 X\r\nContent-Length: 2\r\n\r\nno", "1.1 403 X [Content-Length=2] length=2", "no", false},
}

func TestAcceptedResponses(t *testing.T) {
	for _, tt := range acceptedResponses {
		for step := 1; step <= len(tt.wire); step++ {
			p, _ := readResponse(tt.wire, tt.method, step)
			if !p.complete || p.head != tt.head || p.body != tt.body || p.closes != tt.closes || p.used != len(strings.TrimSuffix(tt.wire, "NEXT")) {
				t.Errorf("%q by %d: got %+v", tt.wire, step, p)
				break
			}
		}
	}
}

var refusedResponses = []struct {
	wire string
	want *Error
}{
	{"SSH", errStatusLine},
	{"\r\n" + okLine + "\r\n", errStatusLine},
	{"HTTP/2.0 200 OK\r\n\r\n", errStatusLine},
	{"HTTP/1.1 099 X\r\n\r\n", errStatusLine},
	{"HTTP/1.1 2000 X\r\n\r\n", errStatusLine},
	{"HTTP/1.1 200 O\x00K\r\n\r\n", errStatusLine},
	{okLine + " A: b\r\n\r\n", errFolded},
	{okLine + "A : b\r\n\r\n", errFieldName},
	{okLine + "A: b\rc\r\n\r\n", errFieldValue},
	{okLine + "A: b\r\n c\x00\r\n\r\n", errFieldValue},
	{okLine + "Content-Length: +1\r\n\r\n", errLength},
	{okLine + "Content-Length: 1\r\n 1\r\n\r\n", errLength},
	{okLine + "Content-Length: 9223372036854775808\r\n\r\n", errLength},
	{okLine + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", errLengthsDiffer},
	{okLine + "Transfer-Encoding: identity\r\n\r\n", errCoding},
	{okLine + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", errCoding},
	{okLine + "Transfer-Encoding: chunked\r\nTrailer: Content-Length\r\n\r\n", errTrailerName},
	{"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", errCodingIn10},
	{okLine + "A: " + strings.Repeat("a", testLimit), errReplySize},
}

func TestRefusedResponses(t *testing.T) {
	for _, tt := range refusedResponses {
		for _, step := range []int{1, 3, len(tt.wire)} {
			if p, _ := readResponse(tt.wire, "GET", step); p.err != tt.want {
				t.Errorf("%.80q by %d: got %v, want %v", tt.wire, step, p.err, tt.want)
			}
		}
	}
}
