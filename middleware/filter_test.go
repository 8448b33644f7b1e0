package middleware_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
	"github.com/ramjet/ramjet/websocket"
)

// stacks are the ways in which filters can stand around a handler.
var stacks = map[string][]ramjet.Middleware{
	"compress-etag":   {compress, middleware.ETag()},
	"etag-compress":   {middleware.ETag(), compress},
	"twice":           {compress, middleware.ETag(), compress, middleware.ETag()},
	"wrapped-outside": {passThrough, compress, middleware.ETag()},
	"wrapped-between": {middleware.ETag(), passThrough, compress},
	"wrapped-inside":  {compress, middleware.ETag(), passThrough},
	"timeout-outside": {middleware.Timeout(time.Hour), middleware.ETag(), compress},
	"timeout-inside":  {middleware.ETag(), compress, middleware.Timeout(time.Hour)},
	"recover-inside":  {middleware.ETag(), compress, middleware.Recover()},
}

// behindFilters serves each handler behind each stack, and calls check with the stack's prefix.
func behindFilters(t *testing.T, modes []st.Mode, handlers map[string]ramjet.Handler, check func(t *testing.T, c *st.Caller, prefix string)) {
	r := routerWith(middleware.Recover())
	for name, stack := range stacks {
		g := r.Group("/"+name, stack...)
		for path, h := range handlers {
			g.GET(path, h)
		}
	}
	st.Run(t, modes, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		for name := range stacks {
			check(t, c, "/"+name)
		}
	})
}

// cleartext is enough where there are many cases: filters stand far above TLS.
var cleartext = slices.DeleteFunc(st.WithH2(st.Modes()), func(m st.Mode) bool { return m.TLS })

func serveContent(content string) ramjet.Handler {
	return ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "a.txt", time.Time{}, strings.NewReader(content))
	}))
}

func TestFiltersPassEveryKindOfResponse(t *testing.T) {
	handlers := map[string]ramjet.Handler{
		"/whole": text(large),
		"/sized": func(c *ramjet.Context) error {
			c.SetHeader("Content-Length", strconv.Itoa(len(large)))
			return c.String(http.StatusOK, large)
		},
		"/pieces": func(c *ramjet.Context) error {
			for piece := range slices.Chunk([]byte(large), 700) {
				if _, err := c.Write(piece); err != nil {
					return err
				}
			}
			return nil
		},
		"/copied": func(c *ramjet.Context) error {
			_, err := c.ReadFrom(strings.NewReader(large))
			return err
		},
		"/hinted": func(c *ramjet.Context) error {
			c.WriteHeader(http.StatusEarlyHints)
			return c.String(http.StatusOK, large)
		},
		"/content": serveContent(large),
	}
	behindFilters(t, cleartext, handlers, func(t *testing.T, c *st.Caller, prefix string) {
		for path := range handlers {
			get := "GET " + prefix + path
			zipped := c.Do(st.Call{Send: get, Header: acceptGzip, Status: 200, WantHeader: lines(
				"Content-Encoding: gzip", "Vary: Accept-Encoding", "Content-Type: text/plain; charset=utf-8",
			)})
			expectContent(t, get, zipped, large)
			tag := zipped.Header.Get("Etag")
			if plain := c.Do(st.Call{Send: get, Status: 200, Want: large}).Header.Get("Etag"); tag == "" || plain == "" || plain == tag {
				t.Errorf("%s: the tags are %q and, compressed, %q", get, plain, tag)
			}
			c.Do(st.Call{Send: get, Header: append(lines("If-None-Match: "+tag), acceptGzip...), Status: 304, WantHeader: lines(
				"Etag: "+tag, "Vary: Accept-Encoding", "Content-Encoding: ", "Content-Length: ", "Content-Type: ",
			)})
			// RFC 9110, 9.3.2: HEAD may leave out what only the content can tell, but must not differ.
			head := c.Do(st.Call{Send: "HEAD " + prefix + path, Header: acceptGzip, Status: 200, WantHeader: lines("Content-Encoding: gzip")})
			for name, want := range map[string]string{"Etag": tag, "Content-Length": strconv.Itoa(len(zipped.Body))} {
				if got := head.Header.Get(name); got != "" && got != want {
					t.Errorf("HEAD %s%s: %s is %s, want %s", prefix, path, name, got, want)
				}
			}
		}
	})
}

func TestFiltersKeepTheRulesOfAResponse(t *testing.T) {
	behindFilters(t, cleartext, map[string]ramjet.Handler{
		"/content": serveContent(large),
		"/nothing": func(*ramjet.Context) error { return nil },
		"/empty":   func(c *ramjet.Context) error { return c.String(http.StatusNoContent, "") },
		"/head": func(c *ramjet.Context) error {
			c.SetHeader("Content-Length", "500")
			return c.Blob(http.StatusOK, "text/plain", nil)
		},
		"/late": func(c *ramjet.Context) error {
			c.SetHeader("X-Early", "kept")
			_, err := io.WriteString(c, "short")
			c.SetHeader("X-Early", "changed")
			c.SetHeader("Content-Encoding", "br")
			return err
		},
		"/declared": func(c *ramjet.Context) error {
			c.SetHeader("Trailer", "X-Sum")
			defer c.SetHeader("X-Sum", "7")
			return c.String(http.StatusOK, large)
		},
		"/undeclared": func(c *ramjet.Context) error {
			defer c.SetHeader(http.TrailerPrefix+"X-Sum", "7")
			return errors.Join(c.Flush(), c.String(http.StatusOK, large))
		},
	}, func(t *testing.T, c *st.Caller, prefix string) {
		get := "GET " + prefix
		c.Check(
			st.Call{Send: get + "/content", Header: append(lines("Range: bytes=4-3000"), acceptGzip...), Status: 206, Want: large[4:3001]},
			st.Call{Send: get + "/content", Header: append(lines("Range: bytes=99999-"), acceptGzip...), Status: 416},
			st.Call{Send: get + "/nothing", Header: acceptGzip, Status: 200, WantHeader: lines("Content-Encoding: ", "Content-Length: 0")},
			st.Call{Send: get + "/empty", Header: acceptGzip, Status: 204, WantHeader: lines("Content-Encoding: ", "Etag: ")},
			st.Call{Send: "HEAD " + prefix + "/head", Header: acceptGzip, Status: 200, WantHeader: lines("Content-Length: 500", "Etag: ")},
			st.Call{Send: get + "/late", Want: "short", WantHeader: lines("X-Early: kept", "Content-Encoding: ")},
		)
		for _, path := range lines("/declared", "/undeclared") {
			res := c.Do(st.Call{Send: get + path, Header: acceptGzip, Status: 200, WantHeader: lines("X-Sum: ")})
			if expectContent(t, get+path, res, large); res.Trailer.Get("X-Sum") != "7" {
				t.Errorf("%s%s: the trailers are %v", get, path, res.Trailer)
			}
		}
	})
}

func TestFiltersPassOffNoFailureAsWhole(t *testing.T) {
	broken := errors.New("broken")
	behindFilters(t, cleartext, map[string]ramjet.Handler{
		"/refused": func(c *ramjet.Context) error {
			c.SetHeader("Content-Encoding", "br")
			c.HTTP()
			return &ramjet.Error{Status: http.StatusConflict, Message: large}
		},
		"/{fault}": func(c *ramjet.Context) error {
			size, _ := strconv.Atoi(c.Query("size"))
			if c.SetHeader("Content-Type", "text/html"); c.Param("fault") == "short" {
				c.SetHeader("Content-Length", strconv.Itoa(size+1))
			}
			if _, _ = io.WriteString(c, large[:size]); c.Query("flush") != "" {
				_ = c.Flush()
			}
			switch c.Param("fault") {
			case "panic":
				panic(broken)
			case "abort":
				panic(http.ErrAbortHandler)
			case "error":
				return broken
			}
			return nil
		},
	}, func(t *testing.T, c *st.Caller, prefix string) {
		get := "GET " + prefix
		expectContent(t, get, c.Do(st.Call{Send: get + "/refused", Header: acceptGzip, Status: 409}), large+"\n")
		for _, query := range lines("?size=10", "?size=5000", "?size=5000&flush=1") {
			for _, fault := range lines("/error", "/abort", "/short") {
				c.Do(st.Call{Send: get + fault + query, Header: acceptGzip, Cut: true})
			}
			// What was still held back can give way to a 500.
			call := st.Call{Send: get + "/panic" + query, Header: acceptGzip, Cut: true}
			if !strings.HasSuffix(query, "flush=1") && prefix != "/recover-inside" {
				call.Cut, call.Status, call.Want = false, 500, "Internal Server Error\n"
				call.WantHeader = lines("Content-Encoding: ", "Etag: ", "Content-Type: text/plain; charset=utf-8")
			}
			c.Do(call)
		}
	})
}

func TestFiltersLetAWebSocketThrough(t *testing.T) {
	behindFilters(t, st.Modes(), map[string]ramjet.Handler{"/ws": func(c *ramjet.Context) error {
		conn, err := websocket.Upgrade(c, nil)
		if err != nil {
			return err
		}
		kind, data, err := conn.Read(c.Context())
		if err == nil {
			err = conn.Write(c.Context(), kind, data)
		}
		return errors.Join(err, conn.Close(websocket.StatusNormalClosure, ""))
	}}, func(t *testing.T, c *st.Caller, prefix string) {
		conn := c.Dial()
		conn.Send(st.Get(prefix+"/ws", "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
			"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==", acceptGzip[0]))
		if res := conn.Expect(http.StatusSwitchingProtocols, ""); res.Header["Content-Encoding"] != nil || res.Header["Etag"] != nil {
			t.Errorf("%s: got\n%v", prefix, res)
		}
		conn.Send("\x81\x82\x00\x00\x00\x00hi")
		conn.ExpectBytes("\x81\x02hi")
		conn.Hangup()
		c.Do(st.Call{Send: "GET " + prefix + "/ws", Header: acceptGzip, Status: http.StatusUpgradeRequired})
	})
}
