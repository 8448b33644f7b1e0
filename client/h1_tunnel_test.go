package client_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

const switched = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"

func upgrade(url string) client.Request {
	return client.Request{URL: url, Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}}
}

func TestTunnelsOutliveTheirContext(t *testing.T) {
	each(t, plainModes, allWays, func(r *rig) {
		for _, tt := range []struct {
			req          client.Request
			target, head string
		}{
			{upgrade(""), "/", switched},
			{client.Request{Method: "CONNECT", Host: "inner.test:25"}, "inner.test:25", okLine + "Content-Length: 1\r\n\r\n"},
		} {
			ended := make(chan struct{})
			tt.req.URL = r.script(func(s scripted) {
				defer close(ended)
				if req := s.head(); req != nil {
					s.send(tt.head + req.RequestURI)
					_, _ = io.Copy(s.Conn, s.in)
				}
			})
			c := r.client(client.Config{Timeout: time.Minute})
			ctx, cancel := context.WithCancel(r.ctx())
			resp, err := c.try(ctx, tt.req)
			cancel()
			if err != nil {
				r.Fatal(err)
			}
			r.wantRead(resp, tt.target)
			if _, err := resp.ReadCloser.(io.Writer).Write([]byte("ping")); err != nil {
				r.Fatal(err)
			}
			r.wantRead(resp, "ping")
			c.want(get(tt.req.URL), 200, "fresh")
			resp.Close()
			servertest.Receive(r.T, ended, "the tunnel to close")
		}
	})
}

func TestRefusedTunnelIsAnOrdinaryResponse(t *testing.T) {
	each(t, plainModes, allWays, func(r *rig) {
		for _, req := range []client.Request{upgrade(""), {Method: "CONNECT"}} {
			req.URL = r.script(func(s scripted) {
				s.head()
				s.send("HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\nno")
				s.rest()
			})
			resp := r.client(client.Config{}).want(req, 403, "no")
			if w, ok := resp.ReadCloser.(io.Writer); ok {
				if _, err := w.Write([]byte("x")); err == nil {
					r.Error("the body can be written to")
				}
			}
		}
	})
}
