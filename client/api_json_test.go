package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
)

func TestPostAndJSON(t *testing.T) {
	each(t, fewModes, doWays, func(r *rig) {
		url := r.serve(func(w http.ResponseWriter, req *http.Request) {
			switch req.URL.Path {
			case "/echo":
				echo(w, req)
			case "/none":
				w.WriteHeader(204)
			case "/failure":
				http.Error(w, strings.Repeat("secret", 1000), http.StatusTeapot)
			default:
				fmt.Fprintf(w, "\uFEFF%q", req.Method+" "+req.Header.Get("Accept")+" "+req.Header.Get("Content-Type"))
			}
		})
		c, ctx := r.client(client.Config{}), r.ctx()
		var out string
		check := func(err error, want string) {
			r.Helper()
			if err != nil || out != want {
				r.Errorf("got %q, %v; want %q", out, err, want)
			}
		}
		resp, err := c.Post(ctx, url, "a/b", strings.NewReader("x"))
		if err != nil {
			r.Fatal(err)
		}
		check(resp.JSON(&out), "POST  a/b")
		check(c.GetJSON(ctx, url, &out), "GET application/json ")
		check(c.PostJSON(ctx, url, 1, &out), "POST application/json application/json")
		check(c.PostJSON(ctx, url+"/echo", "hello", &out), "hello")
		check(c.GetJSON(ctx, url+"/none", &out), "hello")
		check(c.GetJSON(ctx, url, nil), "hello")

		r.wantError(c.PostJSON(ctx, url, func() {}, nil), client.PhaseRequest, false)
		r.wantError(c.PostJSON(ctx, url+"/echo?secret", 1, &out), client.PhaseBody, true)
		r.wantError(c.GetJSON(ctx, url+"/echo", &out), client.PhaseBody, true)
		err = c.GetJSON(ctx, url+"/failure?secret", &out)
		r.wantError(err, client.PhaseResponse, true)
		if e, ok := errors.AsType[*client.StatusError](err); !ok || e.StatusCode != http.StatusTeapot || len(e.Body) != 4<<10 {
			r.Errorf("got %v", err)
		}
	})
}
