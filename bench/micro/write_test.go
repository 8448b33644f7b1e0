package micro

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
)

type greeting struct {
	Message string `json:"message"`
}

// BenchmarkWrite turns a status, a type and a body into one run of bytes that is
// ready for a single write. JSON includes the encoding, by encoding/json.
func BenchmarkWrite(b *testing.B) {
	var encoded bytes.Buffer
	encoder, value := json.NewEncoder(&encoded), &greeting{"Hello, World!"}
	fixed := func(body []byte) func() []byte { return func() []byte { return body } }
	for _, c := range []struct {
		name, contentType string
		body              func() []byte
	}{
		{"text", "text/plain; charset=utf-8", fixed([]byte("Hello, World!"))},
		{"JSON", "application/json", func() []byte {
			encoded.Reset()
			if err := encoder.Encode(value); err != nil {
				panic(err)
			}
			return encoded.Bytes()
		}},
		{"1KB", "application/octet-stream", fixed(make([]byte, 1<<10))},
		{"10KB", "application/octet-stream", fixed(make([]byte, 10<<10))},
	} {
		buffered := bufio.NewWriterSize(io.Discard, 16<<10)

		b.Run(c.name+"/ramjet", func(b *testing.B) {
			var (
				req   = message.Request{Major: 1, Minor: 1, KnownMethod: http.MethodGet}
				resp  message.Response
				dates message.DateCache
				out   []byte
			)
			for b.Loop() {
				body := c.body()
				resp.Header.Reset()
				resp.Status, resp.Type, resp.Length = http.StatusOK, c.contentType, int64(len(body))
				out = h1.AppendResponse(out[:0], &req, &resp, h1.ResponseFraming(&req, &resp), false, dates.Now())
				out = append(out, body...)
			}
		})
		b.Run(c.name+"/fasthttp", func(b *testing.B) {
			var resp fasthttp.Response
			for b.Loop() {
				resp.Reset()
				resp.Header.SetContentType(c.contentType)
				resp.SetBodyRaw(c.body())
				buffered.Reset(io.Discard)
				if err := resp.Write(buffered); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(c.name+"/nethttp", func(b *testing.B) {
			var body bytes.Reader
			resp := http.Response{StatusCode: http.StatusOK, ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Body: io.NopCloser(&body)}
			for b.Loop() {
				body.Reset(c.body())
				resp.ContentLength = body.Size()
				resp.Header.Set("Content-Type", c.contentType)
				buffered.Reset(io.Discard)
				if err := resp.Write(buffered); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
