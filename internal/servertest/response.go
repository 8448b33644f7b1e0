package servertest

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Response is a response as it was sent. Unlike http.ReadResponse, its HTTP/1
// parser removes no field, keeps the case of names and tolerates no bare LF.
type Response struct {
	Line    string // the status line
	Status  int
	Header  http.Header
	Body    string // without chunk framing
	Trailer http.Header
	Cut     bool // the connection or stream ended before the body did
}

// ErrNoResponse means that the connection ended before a response began.
var ErrNoResponse = errors.New("connection closed without a response")

// ReadResponse reads the response, final or not, to a request of this method.
func ReadResponse(r *bufio.Reader, method string) (*Response, error) {
	res, err := ReadHead(r)
	if err != nil {
		return nil, err
	}
	if method == http.MethodHead || res.Status < 200 || res.Status == http.StatusNoContent || res.Status == http.StatusNotModified {
		return res, nil
	}
	var body strings.Builder
	codings, length := res.Header["Transfer-Encoding"], res.Header.Get("Content-Length")
	switch n, badLength := strconv.ParseInt(length, 10, 64); {
	case slices.Contains(codings, "chunked"):
		if _, err = io.Copy(&body, httputil.NewChunkedReader(r)); err == nil {
			res.Trailer, err = readFields(r)
		}
	case badLength == nil && n >= 0:
		_, err = io.CopyN(&body, r, n)
	default:
		if _, err = io.Copy(&body, r); !errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
		}
	}
	res.Body, res.Cut = body.String(), err != nil
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("%w, after\n%v", err, res)
	}
	return res, nil
}

// ReadHead reads a status line and header fields.
func ReadHead(r *bufio.Reader) (*Response, error) {
	if _, err := r.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, ErrNoResponse
	} else if err != nil {
		return nil, err
	}
	line, err := readLine(r)
	if err != nil {
		return nil, err
	}
	res := &Response{Line: line}
	var minor int
	if _, err := fmt.Sscanf(line, "HTTP/1.%d %d", &minor, &res.Status); err != nil {
		return nil, fmt.Errorf("status line %.80q: %w", line, err)
	}
	res.Header, err = readFields(r)
	return res, err
}

func readLine(r *bufio.Reader) (string, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("after %.80q: %w", line, err)
	}
	text, ok := strings.CutSuffix(line, "\r\n")
	if !ok || strings.Contains(text, "\r") {
		return "", fmt.Errorf("bare CR or LF in %.80q", line)
	}
	return text, nil
}

func readFields(r *bufio.Reader) (http.Header, error) {
	fields := http.Header{}
	for {
		line, err := readLine(r)
		if line == "" {
			return fields, err
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, fmt.Errorf("field line %.80q", line)
		}
		fields[name] = append(fields[name], strings.TrimPrefix(value, " "))
	}
}

// String gives the same text for responses that differ only in the order of
// their fields or in a current Date.
func (r *Response) String() string {
	var b strings.Builder
	fields := func(kind string, h http.Header) {
		for _, name := range slices.Sorted(maps.Keys(h)) {
			for _, v := range h[name] {
				if date, err := http.ParseTime(v); name == "Date" && err == nil && time.Since(date).Abs() < time.Minute {
					v = "now"
				}
				fmt.Fprintf(&b, "%s %s: %s\n", kind, name, Abridge(v))
			}
		}
	}
	b.WriteString(r.Line + "\n")
	fields("header", r.Header)
	fmt.Fprintf(&b, "body %s\n", Abridge(r.Body))
	fields("trailer", r.Trailer)
	if r.Cut {
		b.WriteString("cut short\n")
	}
	return b.String()
}

// Abridge quotes s, with a digest in place of the tail of a long one.
func Abridge(s string) string {
	if len(s) <= 300 {
		return strconv.Quote(s)
	}
	return fmt.Sprintf("%.40q... (%d bytes, %.6x)", s, len(s), sha256.Sum256([]byte(s)))
}

// Payload returns n bytes of text in which no stretch repeats, so that a lost,
// doubled or misplaced piece shows.
func Payload(n int) string {
	b := make([]byte, 0, n+20)
	for len(b) < n {
		b = append(strconv.AppendInt(b, int64(len(b)), 10), '.')
	}
	return string(b[:n])
}
