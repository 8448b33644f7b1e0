package micro

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
)

const (
	simpleGET = "GET /hello HTTP/1.1\r\nHost: example.com\r\n\r\n"

	postBody = `{"name":"Ada","age":36}`
	post     = "POST /users HTTP/1.1\r\nHost: example.com\r\nContent-Type: application/json\r\n" +
		"Content-Length: 23\r\n\r\n" + postBody

	tenHeaders = "GET /users/42/posts/7?page=2 HTTP/1.1\r\n" +
		"Host: example.com\r\n" +
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\r\n" +
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n" +
		"Accept-Language: en-GB,en;q=0.5\r\n" +
		"Accept-Encoding: gzip, deflate, br, zstd\r\n" +
		"Referer: https://example.com/users/42\r\n" +
		"Cookie: session=0123456789abcdef0123456789abcdef; theme=dark\r\n" +
		"Connection: keep-alive\r\n" +
		"Cache-Control: max-age=0\r\n" +
		"X-Request-Id: 5f0c6f1e-8a3b-4c57-9d21-7e6b1a2c3d4e\r\n\r\n"
)

// BenchmarkParse reads a whole request, with its body, from bytes.
func BenchmarkParse(b *testing.B) {
	for _, c := range []struct{ name, wire, body string }{
		{"GET", simpleGET, ""}, {"POST", post, postBody}, {"10headers", tenHeaders, ""},
	} {
		wire := []byte(c.wire)
		source := bytes.NewReader(wire)
		buffered := bufio.NewReader(source)
		body := make([]byte, 4096)

		b.Run(c.name+"/ramjet", func(b *testing.B) {
			var (
				parser  h1.RequestParser
				req     message.Request
				decoder h1.Body
				buf     = make([]byte, 4096)
			)
			for b.Loop() {
				in := buf[:copy(buf, wire)] // as the others fill their bufio.Reader
				req.Reset()
				n, err := parser.Parse(&req, in, 1<<20)
				size := 0
				if err == nil && req.ContentLength != 0 {
					decoder.Reset(req.ContentLength)
					size, _, err = decoder.Decode(body, in[n:])
				}
				if n == 0 || err != nil || size != len(c.body) {
					b.Fatal(n, size, err)
				}
			}
		})
		b.Run(c.name+"/fasthttp", func(b *testing.B) {
			var req fasthttp.Request
			for b.Loop() {
				source.Reset(wire)
				buffered.Reset(source)
				if err := req.Read(buffered); err != nil || len(req.Body()) != len(c.body) {
					b.Fatal(err)
				}
			}
		})
		b.Run(c.name+"/nethttp", func(b *testing.B) {
			for b.Loop() {
				source.Reset(wire)
				buffered.Reset(source)
				req, err := http.ReadRequest(buffered)
				if err != nil {
					b.Fatal(err)
				}
				if _, err := io.ReadFull(req.Body, body[:len(c.body)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkHeader looks up three of ten headers, and one that is absent.
func BenchmarkHeader(b *testing.B) {
	names := [...]string{"User-Agent", "Accept-Language", "X-Request-Id", "Authorization"}
	const want = 70 + 14 + 36
	check := func(b *testing.B, size int) {
		if size != want {
			b.Fatalf("the values have %d bytes, want %d", size, want)
		}
	}
	b.Run("ramjet", func(b *testing.B) {
		var req message.Request
		if _, err := new(h1.RequestParser).Parse(&req, []byte(tenHeaders), 1<<20); err != nil {
			b.Fatal(err)
		}
		for b.Loop() {
			size := 0
			for _, name := range names {
				size += len(req.Get(name))
			}
			check(b, size)
		}
	})
	b.Run("fasthttp", func(b *testing.B) {
		var req fasthttp.Request
		if err := req.Read(bufio.NewReader(bytes.NewBufferString(tenHeaders))); err != nil {
			b.Fatal(err)
		}
		for b.Loop() {
			size := 0
			for _, name := range names {
				size += len(req.Header.Peek(name))
			}
			check(b, size)
		}
	})
	b.Run("nethttp", func(b *testing.B) {
		req, err := http.ReadRequest(bufio.NewReader(bytes.NewBufferString(tenHeaders)))
		if err != nil {
			b.Fatal(err)
		}
		for b.Loop() {
			size := 0
			for _, name := range names {
				size += len(req.Header.Get(name))
			}
			check(b, size)
		}
	})
}
