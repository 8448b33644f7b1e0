package ramjet_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
)

// A responseCase is a handler and what a client should get from it.
type responseCase struct {
	name       string
	handler    ramjet.Handler
	status     int
	want       string
	wantHeader []string
}

// checkResponses also asks with HEAD, which must bring the same status and no body.
func checkResponses(t *testing.T, cases []responseCase) {
	t.Helper()
	r := ramjet.NewRouter()
	var calls []routerCall
	for _, tt := range cases {
		path := "/" + strings.ReplaceAll(tt.name, " ", "-")
		r.GET(path, tt.handler)
		calls = append(calls,
			routerCall{send: "HEAD " + path, status: tt.status},
			routerCall{send: "GET " + path, status: tt.status, want: tt.want, wantHeader: tt.wantHeader})
	}
	checkCalls(t, r, calls)
}

func TestContextSendsWholeResponses(t *testing.T) {
	typed := func(h ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error {
			c.SetHeader("content-type", "a/own")
			return h(c)
		}
	}
	large := strings.Repeat("0123456789", 100_000)
	text := func(c *ramjet.Context) error { return c.String(201, "<html>") }
	blob := func(c *ramjet.Context) error { return c.Blob(202, "a/blob", []byte{0, 1}) }
	json := func(c *ramjet.Context) error { return c.JSON(203, map[string]any{"b": "<", "a": nil}) }
	checkResponses(t, []responseCase{
		{"String", text, 201, "<html>", []string{"Content-Type: text/plain; charset=utf-8", "Content-Length: 6"}},
		{"Blob", blob, 202, "\x00\x01", []string{"Content-Type: a/blob", "Content-Length: 2"}},
		{"JSON", json, 203, `{"a":null,"b":"\u003c"}`, []string{"Content-Type: application/json", "Content-Length: 23"}},
		{"typed String", typed(text), 201, "", []string{"Content-Type: a/own"}},
		{"typed Blob", typed(blob), 202, "", []string{"Content-Type: a/blob"}},
		{"typed JSON", typed(json), 203, "", []string{"Content-Type: a/own"}},
		{"large", func(c *ramjet.Context) error { return c.String(200, large) }, 200, large, nil},
		{"empty", func(c *ramjet.Context) error { return c.String(200, "") }, 200, "", []string{"Content-Length: 0"}},
		{"no content", func(c *ramjet.Context) error { return c.String(204, "") }, 204, "", []string{"Content-Length: "}},
		{"nothing", func(*ramjet.Context) error { return nil }, 200, "", []string{"Content-Length: 0"}},
		{"unencodable", func(c *ramjet.Context) error { return c.JSON(200, []any{1, func() {}}) }, 500, "Internal Server Error\n", nil},
	})
}

func TestContextStatesTheLengthOfALargeWholeResponse(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error { return c.String(http.StatusOK, servertest.Payload(100_000)) })
	servertest.Run(t, servertest.WithH2(servertest.Engines()), func(t *testing.T, m servertest.Mode) {
		p := &routerPeer{t: t, server: servertest.Start(t, m, r)}
		for _, send := range []string{"HEAD /", "GET /"} {
			p.check(routerCall{send: send, status: 200, wantHeader: []string{"Content-Length: 100000"}})
		}
	})
}

func TestContextRefusesWritesAfterAWholeResponse(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		for name, send := range map[string]ramjet.Handler{
			"String": func(c *ramjet.Context) error { return c.String(200, "42") },
			"Blob":   func(c *ramjet.Context) error { return c.Blob(200, "a/b", []byte("42")) },
			"JSON":   func(c *ramjet.Context) error { return c.JSON(200, 42) },
		} {
			errs := make(chan error, 1)
			r := ramjet.NewRouter()
			r.GET("/", func(c *ramjet.Context) error {
				err := send(c)
				_, late := c.Write([]byte("more"))
				errs <- late
				return err
			})
			serve(r).check(routerCall{send: "GET /", status: 200, want: "42"})
			if err := routerAwait(t, errs); !errors.Is(err, http.ErrContentLength) {
				t.Errorf("Write after %s: %v, want http.ErrContentLength", name, err)
			}
		}
	})
}

// Over HTTP/2 net/http drops such values, where otherwise spaces replace the breaks.
func TestContextKeepsLineBreaksOutOfHeaders(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		c.SetHeader("Value", "a\r\nInjected: 1")
		c.AddHeader("Name\r\nInjected", "1")
		return c.Blob(200, "a/b\r\nInjected: 1", []byte("body"))
	})
	checkCalls(t, r, []routerCall{{send: "HEAD /", h1Only: true, status: 200}, {send: "GET /", h1Only: true, status: 200}})
	onEveryServer(t, func(_ *testing.T, serve routerServe) {
		serve(r).check(routerCall{send: "GET /", status: 200, want: "body", wantHeader: []string{"Injected: "}})
	})
}

func TestContextSetsHeadersAndStatus(t *testing.T) {
	checkResponses(t, []responseCase{
		{"set and add", func(c *ramjet.Context) error {
			c.AddHeader("one", "a")
			c.AddHeader("ONE", "b")
			c.SetHeader("One", "c")
			c.SetHeader("Two", "a")
			c.AddHeader("two", "b")
			return nil
		}, 200, "", []string{"One: c", "Two: a, b"}},
		{"first status wins", func(c *ramjet.Context) error {
			c.WriteHeader(http.StatusAccepted)
			c.SetHeader("Late", "yes")
			c.WriteHeader(http.StatusGone)
			return nil
		}, 202, "", []string{"Late: "}},
		{"cookies", func(c *ramjet.Context) error {
			c.SetCookie(&http.Cookie{Name: "a", Value: "1", Path: "/", HttpOnly: true})
			c.SetCookie(&http.Cookie{Name: "not a name", Value: "dropped"})
			c.SetCookie(&http.Cookie{Name: "b", MaxAge: -1})
			return nil
		}, 200, "", []string{"Set-Cookie: a=1; Path=/; HttpOnly, b=; Max-Age=0"}},
		{"redirect", func(c *ramjet.Context) error { return c.Redirect(303, "/new?a=b") }, 303, "", []string{"Location: /new?a=b"}},
		{"redirect with line breaks", func(c *ramjet.Context) error { return c.Redirect(302, "/new\r\nInjected: 1") }, 302, "", []string{"Injected: "}},
	})
}

func TestContextStreams(t *testing.T) {
	content := strings.Repeat("0123456789", 300_000)
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	withFile := func(send func(*ramjet.Context, *os.File) (int64, error), want int) ramjet.Handler {
		return func(c *ramjet.Context) error {
			f, err := os.Open(path)
			if err != nil {
				return err
			}
			defer f.Close()
			n, err := send(c, f)
			if _, size := c.Written(); c.Method() == "GET" && (n != int64(want) || size != n) {
				t.Errorf("%s: copied %d and Written says %d, want %d", c.Path(), n, size, want)
			}
			return err
		}
	}
	checkResponses(t, []responseCase{
		{"sniffed after a status", func(c *ramjet.Context) error {
			c.WriteHeader(201)
			_, err := c.Write([]byte("<html>" + content))
			return err
		}, 201, "<html>" + content, []string{"Content-Type: text/html; charset=utf-8"}},
		{"sniffed", func(c *ramjet.Context) error {
			_, err := c.Write([]byte("<html>"))
			return err
		}, 200, "<html>", []string{"Content-Type: text/html; charset=utf-8"}},
		{"empty write", func(c *ramjet.Context) error {
			err := flushPart(c)
			_, empty := c.Write(nil)
			return errors.Join(err, empty, c.Flush(), flushPart(c))
		}, 200, "partpart", []string{"Content-Length: "}},
		{"Written", func(c *ramjet.Context) error {
			status, size := c.Written()
			fmt.Fprint(c, status, size, ";")
			status, size = c.Written()
			fmt.Fprint(c, status, size)
			return nil
		}, 200, "0 0;200 4", nil},
		{"file", withFile(func(c *ramjet.Context, f *os.File) (int64, error) { return io.Copy(c, f) }, len(content)), 200, content, nil},
		{"sized file", withFile(func(c *ramjet.Context, f *os.File) (int64, error) {
			c.SetHeader("Content-Length", fmt.Sprint(len(content)))
			return io.Copy(c, f)
		}, len(content)), 200, content, []string{"Content-Length: 3000000"}},
		{"part of a file", withFile(func(c *ramjet.Context, f *os.File) (int64, error) {
			c.SetHeader("Content-Length", "100000")
			if _, err := f.Seek(3, io.SeekStart); err != nil {
				return 0, err
			}
			return io.CopyN(c, f, 100_000)
		}, 100_000), 200, content[3:100_003], nil},
	})
}
