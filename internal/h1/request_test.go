package h1

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/view"
)

const testLimit = 8 << 10

// parsed is all that comes of reading one request.
type parsed struct {
	head, body, trailer string
	used                int
	complete            bool
	err                 *Error
}

func describeFields(h *message.Head) (s string) {
	for _, f := range h.Fields {
		s += fmt.Sprintf("[%s=%s]", h.Text(f.Name), h.Text(f.Value))
	}
	return s
}

// read parses a request whose bytes come step at a time, into a buffer that moves.
func read(wire string, step int) (p parsed, r *message.Request) {
	var parser RequestParser
	r = new(message.Request)
	end := 0
	for p.used == 0 {
		if end == len(wire) {
			return p, r
		}
		end = min(end+step, len(wire))
		if p.used, p.err = parser.Parse(r, []byte(wire[:end]), testLimit); p.err != nil {
			return p, r
		}
	}
	p.head = fmt.Sprintf("%s %s?%s host=%s", r.Method(), r.Text(r.Path), r.Text(r.Query), r.Text(r.Host))
	var body Body
	body.Reset(r.ContentLength)
	p.body, p.used, p.err = readBody(&body, wire, p.used, end, step)
	if p.complete = body.Done(); p.complete {
		p.trailer = describeFields(&body.Trailer)
	}
	return p, r
}

// readBody decodes from wire[used:], which has arrived up to end.
func readBody(body *Body, wire string, used, end, step int) (string, int, *Error) {
	var content []byte
	for dst := make([]byte, 7); !body.Done(); {
		written, n, err := body.Decode(dst, slices.Clip(view.Bytes(wire[used:end])))
		content, used = append(content, dst[:written]...), used+n
		if err != nil || n == 0 && end == len(wire) {
			return string(content), used, err
		}
		if n == 0 {
			end = min(end+step, len(wire))
		}
	}
	return string(content), used, nil
}

const chunkedHead = "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"

var accepted = []struct{ name, wire, head, body, trailer string }{
	{"plain", "GET /a/b?x=1 HTTP/1.1\r\nHost: h:80\r\n\r\n", "GET /a/b?x=1 host=h:80", "", ""},
	{"bare line feeds", "GET / HTTP/1.1\nHost: h\n\n", "GET /? host=h", "", ""},
	{"HTTP/1.0 needs no host", "GET / HTTP/1.0\r\n\r\n", "GET /? host=", "", ""},
	{"unusual method", "PROPFIND /%41 HTTP/1.1\r\nhOST:\t h \t\r\n\r\n", "PROPFIND /%41? host=h", "", ""},
	{"bad escape in the query", "GET /?%zz HTTP/1.1\r\nHost: h\r\n\r\n", "GET /?%zz host=h", "", ""},
	{"bytes beyond ASCII", "GET /\xc3\xa9\xff HTTP/1.1\r\nHost: h\r\nA: \xff\xfe\tb\x80\x80\x80\x80\x80\x80\r\n\r\n", "GET /\xc3\xa9\xff? host=h", "", ""},
	{"absolute form wins", "GET http://u:p@a.b:1/c?d HTTP/1.1\r\nHost: h\r\n\r\n", "GET /c?d host=a.b:1", "", ""},
	{"absolute form without a path", "GET http://a?d/e HTTP/1.1\r\nHost: h\r\n\r\n", "GET ?d/e host=a", "", ""},
	{"authority form", "CONNECT [::1]:443 HTTP/1.1\r\nHost: h\r\n\r\n", "CONNECT ? host=[::1]:443", "", ""},
	{"asterisk form", "OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n", "OPTIONS *? host=h", "", ""},
	{"length", "PUT / HTTP/1.1\r\nHost: h\r\ncontent-length: 011\r\n\r\nhello world", "PUT /? host=h", "hello world", ""},
	{"equal lengths", "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\nContent-Length: 1\r\n\r\nx", "PUT /? host=h", "x", ""},
	{"chunks", chunkedHead + "5\r\nhello\r\n00B\r\n 0123456789\r\n0\r\n\r\n", "POST /? host=h", "hello 0123456789", ""},
	{"extensions", chunkedHead + "1;a=\"b;c\"\r\nx\r\n1 \t; d\r\ny\r\n0;e\r\n\r\n", "POST /? host=h", "xy", ""},
	{"trailers", chunkedHead + "1\r\nx\r\n0\r\nSum: 1\r\nsum:2\r\n\r\n", "POST /? host=h", "x", "[Sum=1][sum=2]"},
}

func TestAcceptedRequests(t *testing.T) {
	for _, c := range accepted {
		t.Run(c.name, func(t *testing.T) {
			want := parsed{head: c.head, body: c.body, trailer: c.trailer, used: len(c.wire), complete: true}
			for _, step := range []int{1, 2, 3, 5, 1 << 20} {
				if got, _ := read(c.wire+"GET /next HTTP/1.1\r\n", step); got != want {
					t.Errorf("%d bytes at a time:\n got %+v\nwant %+v", step, got, want)
				}
			}
			for cut := range len(c.wire) {
				if got, _ := read(c.wire[:cut], 1<<20); got.complete || got.err != nil {
					t.Errorf("the first %d bytes gave %+v", cut, got)
				}
			}
		})
	}
}

func withFields(fields string) string { return "POST / HTTP/1.1\r\nHost: h\r\n" + fields + "\r\n\r\n" }

var refused = []struct {
	name, wire string
	want       *Error
}{
	{"no version", "GET /\r\n", errRequestLine},
	{"two spaces", "GET  / HTTP/1.1\r\n", errRequestLine},
	{"space in the target", "GET /a b HTTP/1.1\r\n", errRequestLine},
	{"DEL in the target", "GET /aaaaaaaaa\x7faaaaaaaa HTTP/1.1\r\n", errRequestLine},
	{"lower-case version", "GET / http/1.1\r\n", errRequestLine},
	{"long version", "GET / HTTP/1.10\r\n", errRequestLine},
	{"bad method", "G(T / HTTP/1.1\r\n", errRequestLine},
	{"HTTP/2 as text", "GET / HTTP/2.0\r\nHost: h\r\n\r\n", errVersion},
	{"bad escape", "GET /%4 HTTP/1.1\r\nHost: h\r\n\r\n", errTarget},
	{"relative target", "GET a/b HTTP/1.1\r\nHost: h\r\n\r\n", errTarget},
	{"no host", "GET / HTTP/1.1\r\n\r\n", errNoHost},
	{"two hosts", withFields("host: h"), errManyHosts},
	{"bad host", "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", errHost},
	{"space before the colon", withFields("A : b"), errFieldName},
	{"no name", withFields(": b"), errFieldName},
	{"no colon", withFields("A"), errFieldName},
	{"folded line", withFields("A: b\r\n c"), errFolded},
	{"bare CR", withFields("A: b\rc"), errFieldValue},
	{"NUL", withFields("A: bbbbbbbbbbbb\x00c"), errFieldValue},
	{"plus sign", withFields("Content-Length: +1"), errLength},
	{"minus sign", withFields("Content-Length: -0"), errLength},
	{"empty length", withFields("Content-Length:"), errLength},
	{"list of lengths", withFields("Content-Length: 1, 1"), errLength},
	{"length past 63 bits", withFields("Content-Length: 9223372036854775808"), errLength},
	{"differing lengths", withFields("Content-Length: 1\r\nContent-Length: 2"), errLengthsDiffer},
	{"length and coding", withFields("Transfer-Encoding: chunked\r\nContent-Length: 0"), errLengthAndCoding},
	{"coding in HTTP/1.0", "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", errCodingIn10},
	{"unknown coding", withFields("Transfer-Encoding: gzip, chunked"), errCoding},
	{"coding with a Kelvin sign", withFields("Transfer-Encoding: chun\u212aed"), errCoding},
	{"chunked twice", withFields("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"), errCoding},
	{"length as a trailer", withFields("Transfer-Encoding: chunked\r\nTrailer: a, content-length"), errTrailerName},
	{"unknown expectation", withFields("Expect: miracles"), errExpectation},
	{"head too large", withFields("A: " + strings.Repeat("a", testLimit)), errHeadSize},
	{"size not hex", chunkedHead + "g\r\n", errChunkSize},
	{"size with a prefix", chunkedHead + "0x1\r\n", errChunkSize},
	{"size with a sign", chunkedHead + "+1\r\n", errChunkSize},
	{"no size", chunkedHead + ";a\r\n", errChunkSize},
	{"size past 63 bits", chunkedHead + "8000000000000000\r\n", errChunkSize},
	{"size that wraps", chunkedHead + "10000000000000001\r\n", errChunkSize},
	{"size with a bare LF", chunkedHead + "1\nx\r\n", errChunkSize},
	{"CR in an extension", chunkedHead + "1;a\rb\r\n", errChunkLine},
	{"endless extension", chunkedHead + "1;" + strings.Repeat("a", maxChunkLine), errChunkLine},
	{"heavy extensions", chunkedHead + strings.Repeat("1;"+strings.Repeat("a", 999)+"\r\nx\r\n", 20), errChunkOverhead},
	{"chunk too long", chunkedHead + "1\r\nxy\r\n", errChunkEnd},
	{"bare LF ending the body", chunkedHead + "0\r\n\n", errChunkEnd},
	{"bad trailer", chunkedHead + "0\r\nGET / HTTP/1.1\r\n\r\n", errFieldName},
	{"endless trailer", chunkedHead + "0\r\n" + strings.Repeat("A: b\r\n", maxTrailer/6+1), errTrailerSize},
}

func TestRefusedRequests(t *testing.T) {
	for _, c := range refused {
		t.Run(c.name, func(t *testing.T) {
			for _, step := range []int{1, 7, 1 << 20} {
				if got, _ := read(c.wire, step); got.err != c.want {
					t.Errorf("%d bytes at a time: got %v, want %v", step, got.err, c.want)
				}
			}
		})
	}
}
