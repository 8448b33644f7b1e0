package ramjet_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
)

const defaultBodyCap = 10 << 20

func echoBodyBytes(c *ramjet.Context) error {
	body, err := c.BodyBytes()
	if err != nil {
		return err
	}
	return c.Blob(http.StatusOK, "text/plain", body)
}

// limitFromQuery sets the body limit that the "limit" parameter asks for, if any.
func limitFromQuery(next ramjet.Handler) ramjet.Handler {
	return func(c *ramjet.Context) error {
		if n, err := strconv.ParseInt(c.Query("limit"), 10, 64); err == nil {
			c.SetBodyLimit(n)
		}
		return next(c)
	}
}

func TestContextDescribesTheRequest(t *testing.T) {
	r := ramjet.NewRouter()
	for path, get := range map[string]func(*ramjet.Context) string{
		"/line": func(c *ramjet.Context) string {
			return c.Method() + " " + c.Host() + " " + c.Path() + " " + c.RawQuery()
		},
		"/query":  func(c *ramjet.Context) string { return c.Query("a b") },
		"/header": func(c *ramjet.Context) string { return c.Header("x-NAME") },
		"/cookie": func(c *ramjet.Context) string { return c.Cookie("id") },
	} {
		r.GET(path, func(c *ramjet.Context) error { return c.String(http.StatusOK, "<"+get(c)+">") })
	}
	long := strings.Repeat("x", 5000)
	checkCalls(t, r, []routerCall{
		{send: "GET /%6Cine?a=%20&b", status: 200, want: "<GET app.test /line a=%20&b>"},
		{send: "GET http://other.test:81/line", status: 200, want: "<GET other.test:81 /line >"},
		{send: "GET /query", status: 200, want: "<>"},
		{send: "GET /query?a+b=1+2%2B%263=4", status: 200, want: "<1 2+&3=4>"},
		{send: "GET /query?a+bc=0&&a%20b=first&a+b=second", status: 200, want: "<first>"},
		{send: "GET /query?a+b&a+b=second", status: 200, want: "<>"},
		{send: "GET /query?A+B=1", status: 200, want: "<>"},
		{send: "GET /query?a+b=%zz&a+b=good", status: 200, want: "<good>"},
		{send: "GET /query?a+b=1;c=2", status: 200, want: "<>"}, // as url.ParseQuery has it
		{send: "GET /header", header: []string{"X-Names: no"}, status: 200, want: "<>"},
		{send: "GET /header", header: []string{"X-name: \t first, one ", "X-Name: second"}, status: 200, want: "<first, one>"},
		{send: "GET /cookie", header: []string{"Cookie: xid=1; ID=2"}, status: 200, want: "<>"},
		{send: "GET /cookie", header: []string{"Cookie: a=1;id=b=c; id=later"}, status: 200, want: "<b=c>"},
		{send: "GET /cookie", header: []string{"Cookie: a=1", `Cookie: id="quoted"`}, status: 200, want: "<quoted>"},
		{send: "GET /cookie", header: []string{"Cookie: id=" + long}, status: 200, want: "<" + long + ">"},
	})
}

func TestContextKnowsBothAddresses(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		return c.String(http.StatusOK, fmt.Sprintln(c.RemoteAddr(), c.Context().Value(http.LocalAddrContextKey)))
	})
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		p := serve(r)
		p.connect()
		p.check(routerCall{send: "GET /", status: 200, want: fmt.Sprintln(p.localAddr(), p.server.Addr)})
	})
}

func TestContextIsCancelledWhenTheClientLeaves(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		errs := make(chan error, 2)
		r := ramjet.NewRouter()
		r.GET("/", func(c *ramjet.Context) error {
			errs <- c.Context().Err()
			<-c.Context().Done()
			errs <- c.Context().Err()
			return nil
		})
		p := serve(r)
		p.begin(routerCall{send: "GET /"}, 0)
		before := routerAwait(t, errs)
		p.disconnect()
		if after := routerAwait(t, errs); before != nil || !errors.Is(after, context.Canceled) {
			t.Errorf("the context's error went from %v to %v", before, after)
		}
	})
}

func TestContextReplaysBodyBytes(t *testing.T) {
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error {
		first, err1 := c.BodyBytes()
		second, err2 := c.BodyBytes()
		replay, err3 := io.ReadAll(c.Body())
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		return c.String(http.StatusOK, fmt.Sprintf("%s|%s|%s", first, second, replay))
	})
	checkCalls(t, r, []routerCall{
		{send: "POST /", status: 200, want: "||"},
		{send: "POST /", body: "ab", status: 200, want: "ab|ab|ab"},
		{send: "POST /", body: "cd", chunked: true, status: 200, want: "cd|cd|cd"},
	})
}

func TestContextLimitsTheBody(t *testing.T) {
	r := ramjet.NewRouter()
	r.Use(limitFromQuery)
	r.POST("/stream", func(c *ramjet.Context) error {
		n, err := io.Copy(io.Discard, c.Body())
		if err != nil {
			return err
		}
		return c.String(http.StatusOK, fmt.Sprint(n))
	})
	size := func(c *ramjet.Context) error {
		_, first := c.BodyBytes()
		body, err := c.BodyBytes()
		if (first == nil) != (err == nil) {
			return fmt.Errorf("BodyBytes gave %v, then %v", first, err)
		} else if err != nil {
			return err
		}
		return c.String(http.StatusOK, fmt.Sprint(len(body)))
	}
	r.POST("/bytes", size)
	r.POST("/bridged", size, ramjet.WrapMiddleware(upperCaseBodies))

	data := strings.Repeat("x", defaultBodyCap+1)
	var calls []routerCall
	for _, tt := range []struct {
		target       string
		size, status int
	}{
		{"/stream", defaultBodyCap + 1, 200},
		{"/bytes", defaultBodyCap, 200},
		{"/bytes", defaultBodyCap + 1, 413},
		{"/bytes?limit=20000000", defaultBodyCap + 1, 200},
		{"/bytes?limit=5", 5, 200},
		{"/bytes?limit=5", 6, 413},
		{"/bridged?limit=5", 6, 413},
		{"/stream?limit=5", 5, 200},
		{"/stream?limit=5", 6, 413},
		{"/stream", 6, 200}, // a limit ends with its request
	} {
		for _, chunked := range []bool{false, true} {
			call := routerCall{send: "POST " + tt.target, body: data[:tt.size], chunked: chunked, status: tt.status}
			if tt.status == http.StatusOK {
				call.want = fmt.Sprint(tt.size)
			}
			calls = append(calls, call)
		}
	}
	checkCalls(t, r, calls)
}

func TestContextMayLeaveASmallBodyUnread(t *testing.T) {
	r := ramjet.NewRouter()
	r.POST("/ignored", showRoute())
	r.POST("/begun", func(c *ramjet.Context) error {
		_, err := c.Body().Read(make([]byte, 1))
		return errors.Join(err, showRoute()(c))
	})
	for _, path := range []string{"/ignored", "/begun"} {
		t.Run(path[1:], func(t *testing.T) {
			call := routerCall{send: "POST " + path, body: "unread", status: 200, want: path}
			checkCalls(t, r, []routerCall{call, call})
		})
	}
}

func TestContextReportsACutBody(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		began, errs := make(chan struct{}), make(chan error, 1)
		r := ramjet.NewRouter()
		r.POST("/", func(c *ramjet.Context) error {
			close(began)
			_, err := c.BodyBytes()
			errs <- err
			return nil
		})
		p := serve(r)
		p.begin(routerCall{send: "POST /"}, 10)
		p.write("half.")
		routerAwait(t, began)
		p.disconnect()
		if err := routerAwait(t, errs); err == nil || p.speaksHTTP1() && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("BodyBytes: %v, want an unexpected EOF", err)
		}
	})
}

func TestContextIsFullDuplex(t *testing.T) {
	echoLines := func(c *ramjet.Context) error {
		lines := bufio.NewScanner(c.Body())
		for c.Flush() == nil && lines.Scan() {
			fmt.Fprintln(c, lines.Text())
		}
		return lines.Err()
	}
	r := ramjet.NewRouter()
	r.POST("/native", echoLines)
	r.POST("/bridged", echoLines, ramjet.WrapMiddleware(upperCaseBodies))
	r.POST("/flushfirst", func(c *ramjet.Context) error { return errors.Join(c.Flush(), echoLines(c)) })
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		p := serve(r)
		for _, path := range []string{"/native", "/bridged", "/flushfirst"} {
			p.begin(routerCall{send: "POST " + path}, -1)
			replies := bufio.NewScanner(p.stream().Body)
			for _, line := range []string{"1", "2", "3"} {
				p.write(line + "\n")
				if !replies.Scan() || replies.Text() != line {
					t.Fatalf("%s: got %q, %v; want %q", path, replies.Text(), replies.Err(), line)
				}
			}
			p.end()
			if replies.Scan() || replies.Err() != nil {
				t.Fatalf("%s: got %q, %v; want the end", path, replies.Text(), replies.Err())
			}
			p.disconnect()
		}
	})
}
