//go:build linux

package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/bench/internal/app"
)

func TestVerify(t *testing.T) {
	for _, tt := range []struct {
		name              string
		request           request
		status            int
		contentType, body string
		ok                bool
	}{
		{"right", plainGET, 200, app.TextType, app.Hello, true},
		{"wrong status", plainGET, 302, app.TextType, app.Hello, false},
		{"wrong type", plainGET, 200, "text/html", app.Hello, false},
		{"newline after text", plainGET, 200, app.TextType, app.Hello + "\n", false},
		{"newline after JSON", jsonGET, 200, app.JSONType, app.HelloJSON + "\n", true},
		{"JSON with a charset", jsonGET, 200, app.JSONType + "; charset=utf-8", app.HelloJSON, true},
		{"whole download", downloadOf(3), 200, app.BlobType, "\x00\x00\x00", true},
		{"short download", downloadOf(3), 200, app.BlobType, "\x00\x00", false},
		{"long download", downloadOf(3), 200, app.BlobType, "\x00\x00\x00\x00", false},
		{"other JSON", jsonGET, 200, app.JSONType, "{}", false},
	} {
		err := tt.request.verify(&http.Response{
			StatusCode: tt.status,
			Header:     http.Header{"Content-Type": {tt.contentType}},
			Body:       io.NopCloser(strings.NewReader(tt.body)),
		})
		if (err == nil) != tt.ok {
			t.Errorf("%s: got error %v", tt.name, err)
		}
	}
}
