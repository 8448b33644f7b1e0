package client_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

func TestEarlyResponseBeatsTheWriteError(t *testing.T) {
	content := make([]byte, 10<<20)
	each(t, plainModes, allWays, func(r *rig) {
		url := r.script(func(s scripted) {
			s.head()
			s.send("HTTP/1.1 401 Unauthorized\r\nConnection: close\r\nContent-Length: 2\r\n\r\nno")
		})
		body := &watchedBody{Reader: bytes.NewReader(content)}
		r.client(client.Config{}).want(client.Request{Method: "POST", URL: url, Body: body, ContentLength: 10 << 20}, 401, "no")
		r.wantClosed(body)
	})
	each(t, allModes, allWays[:1], func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(401) })
		r.client(client.Config{}).want(post(url, bytes.NewReader(content)), 401, "")
	})
}

func TestExpectContinue(t *testing.T) {
	for _, tt := range []struct {
		name, first, then string // what the server says before and after it reads the body
		status            int
		body, received    string
	}{
		{"continue", "HTTP/1.1 100 Continue\r\n\r\n", okWith("hi"), 200, "hi", "data"},
		{"silence", "", okWith("hi"), 200, "hi", "data"},
		{"success begun", okLine + "Content-Length: 2\r\n\r\n", "hi", 200, "hi", "data"},
		{"refused", "HTTP/1.1 417 Expectation Failed\r\nContent-Length: 0\r\n\r\n", "", 417, "", ""},
		{"hints then refused", "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n", "", 403, "", ""},
		{"success and close", okLine + "Connection: close\r\nContent-Length: 0\r\n\r\n", "", 200, "", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			each(t, plainModes, allWays, func(r *rig) {
				received := make(chan []byte, 1)
				url := r.script(func(s scripted) {
					if req := s.head(); req != nil {
						s.send(tt.first)
						content, _ := io.ReadAll(req.Body)
						received <- content
						s.send(tt.then)
					}
				})
				body, c := watched("data"), r.client(client.Config{})
				c.want(client.Request{Method: "PUT", URL: url, Header: http.Header{"Expect": {"100-continue"}}, Body: body, ContentLength: 4}, tt.status, tt.body)
				if got := servertest.Receive(r.T, received, "the body or a close"); string(got) != tt.received {
					r.Errorf("the server received %q, want %q", got, tt.received)
				}
				r.wantClosed(body)
			})
		})
	}
}
