package middleware_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
	"github.com/ramjet/ramjet/sse"
)

var (
	compress   = middleware.Compress(middleware.CompressOptions{})
	acceptGzip = lines("Accept-Encoding: gzip")
)

func decoder(coding string, r io.Reader) (io.Reader, error) {
	switch coding {
	case "gzip":
		return gzip.NewReader(r)
	case "br":
		return brotli.NewReader(r), nil
	case "zstd":
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	}
	return r, nil
}

// expectContent checks a response's body, once its Content-Encoding is undone.
func expectContent(t *testing.T, what string, res *st.Response, want string) {
	t.Helper()
	var got []byte
	r, err := decoder(res.Header.Get("Content-Encoding"), strings.NewReader(res.Body))
	if err == nil {
		got, err = io.ReadAll(r)
	}
	if err != nil || string(got) != want {
		t.Errorf("%s: got %s and %v, want %s", what, st.Abridge(string(got)), err, st.Abridge(want))
	}
}

func TestCompressChoosesWhatTheClientAccepts(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", text(large), compress)
	r.GET("/own", text(large), middleware.Compress(middleware.CompressOptions{Encodings: lines("gzip", "br")}))
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		for _, tt := range [][3]string{
			{"/", "", ""}, {"/", "identity", ""}, {"/", "deflate", ""}, {"/", "*;q=0", ""},
			{"/", "gzip", "gzip"}, {"/", "X-GZIP", "gzip"}, {"/", "gzip, br, zstd", "zstd"}, {"/", "*", "zstd"},
			{"/", "GZIP;q=0, br", "br"}, {"/", "GZIP;q=0", ""}, {"/", "zstd; Q=0.0 , br;q=0.1, *;q=0.5", "gzip"},
			{"/", "gzip;q=x", ""}, {"/", "gzip;q=NaN", ""}, {"/", "gzip;q=Inf", ""}, {"/", "br;q=0.9\ngzip", "gzip"},
			{"/own", "zstd, br, gzip", "gzip"}, {"/own", "zstd", ""},
		} {
			call := st.Call{Send: "GET " + tt[0], Status: 200, WantHeader: lines("Content-Encoding: "+tt[2], "Vary: Accept-Encoding")}
			for line := range strings.Lines(tt[1]) {
				call.Header = append(call.Header, "Accept-Encoding: "+strings.TrimSpace(line))
			}
			expectContent(t, tt[1], c.Do(call), large)
		}
	})
}

func TestTextWithoutRepeatsShrinksToo(t *testing.T) {
	numbers := ""
	for i := range 1000 {
		numbers += fmt.Sprintln(i + 1)
	}
	r := routerWith(compress)
	r.GET("/", text(numbers))
	c := st.Start(t, st.Mode{Impl: st.Auto}, r).Caller()
	for _, coding := range lines("zstd", "br", "gzip") {
		if res := c.Do(st.Call{Send: "GET /", Header: lines("Accept-Encoding: " + coding)}); len(res.Body) > len(numbers)*2/3 {
			t.Errorf("%s made %d bytes of %d", coding, len(res.Body), len(numbers))
		}
	}
}

func TestCompressLeavesSomeResponsesAlone(t *testing.T) {
	// with sends large, with the header that the query gives.
	with := func(c *ramjet.Context) error {
		if c.Query("name") != "" {
			c.SetHeader(c.Query("name"), c.Query("value"))
		}
		return c.String(http.StatusOK, large)
	}
	r := ramjet.NewRouter()
	r.GET("/", with, compress)
	r.GET("/typed", with, middleware.Compress(middleware.CompressOptions{Types: lines("Image/BMP")}))
	r.GET("/1023", text(large[:1023]), compress)
	r.GET("/1024", text(large[:1024]), compress)
	r.GET("/tiny", text("ab"), middleware.Compress(middleware.CompressOptions{MinSize: 2}))
	r.GET("/untyped", ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		_, _ = io.WriteString(w, "<html>"+large)
	})), compress)
	r.GET("/sniffed", func(c *ramjet.Context) error { return c.Blob(http.StatusOK, "", []byte("<html>"+large)) }, compress)
	var calls []st.Call
	for target, want := range map[string][]string{
		"/1023":    {"Content-Encoding: ", "Vary: Accept-Encoding"},
		"/1024":    {"Content-Encoding: gzip"},
		"/tiny":    {"Content-Encoding: gzip"},
		"/untyped": {"Content-Encoding: ", "Content-Type: "},
		"/sniffed": {"Content-Encoding: gzip", "Content-Type: text/html; charset=utf-8"},
		"/typed":   {"Content-Encoding: "},
		"/typed?name=Content-Type&value=image/bmp":             {"Content-Encoding: gzip"},
		"/?name=Content-Type&value=image/png":                  {"Content-Encoding: ", "Vary: "},
		"/?name=Content-Type&value=text/event-stream":          {"Content-Encoding: "},
		"/?name=Content-Type&value=application/grpc%2Bjson":    {"Content-Encoding: "},
		"/?name=Content-Type&value=Application/Problem%2BJSON": {"Content-Encoding: gzip"},
		"/?name=Content-Encoding&value=br":                     {"Content-Encoding: br"},
		"/?name=Cache-Control&value=public,no-transform":       {"Content-Encoding: "},
		"/?name=Content-Digest&value=sha-256":                  {"Content-Encoding: "},
		"/?name=Vary&value=Origin":                             {"Content-Encoding: gzip", "Vary: Origin, Accept-Encoding"},
		"/?name=Vary&value=accept-encoding":                    {"Vary: accept-encoding"},
		"/?name=Vary&value=*":                                  {"Vary: *"},
		"/?name=Etag&value=%22a%22":                            {`Etag: W/"a"`},
		"/?name=Etag&value=W/%22a%22":                          {`Etag: W/"a"`},
		"/?name=Accept-Ranges&value=bytes":                     {"Accept-Ranges: "},
	} {
		calls = append(calls, st.Call{Send: "GET " + target, Header: acceptGzip, Status: 200, WantHeader: want})
	}
	st.CheckEverywhere(t, r, calls...)
}

func TestEachEventArrivesWhenItIsSent(t *testing.T) {
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		events := make(chan string, 1)
		serve := func(c *ramjet.Context) error {
			return sse.Serve(c, nil, func(s *sse.Stream) error {
				for {
					select {
					case data := <-events:
						if data == "" {
							return nil
						} else if err := s.Send(sse.Event{Data: data}); err != nil {
							return err
						}
					case <-s.Context().Done():
						return nil
					}
				}
			})
		}
		eager := middleware.Compress(middleware.CompressOptions{Types: lines("text/event-stream")})
		r := ramjet.NewRouter()
		r.GET("/usual", serve, compress, middleware.ETag())
		r.GET("/eager", serve, middleware.ETag(), eager, middleware.Timeout(time.Hour))
		c := st.Start(t, m, r).Caller()
		for _, tt := range [][3]string{{"/usual", "gzip", ""}, {"/eager", "gzip", "gzip"}, {"/eager", "br", "br"}, {"/eager", "zstd", "zstd"}} {
			resp, err := c.Begin(st.Call{Send: "GET " + tt[0], Header: lines("Accept-Encoding: " + tt[1])})
			if err != nil || resp.Header.Get("Content-Encoding") != tt[2] {
				t.Fatalf("%v: got %v, %v", tt, resp, err)
			}
			stream, err := decoder(tt[2], resp.Body)
			if err != nil {
				t.Fatal(err)
			}
			for _, data := range lines("one", "two") {
				events <- data
				want := "data: " + data + "\n\n"
				got := make([]byte, len(want))
				if _, err := io.ReadFull(stream, got); err != nil || string(got) != want {
					t.Fatalf("%v: got %q, %v; want %q", tt, got, err, want)
				}
			}
			events <- ""
			if rest, err := io.ReadAll(stream); err != nil || len(rest) > 0 {
				t.Errorf("%v: ended with %q, %v", tt, rest, err)
			}
			resp.Body.Close()
		}
	})
}

// Encoders are shared, and must carry nothing from one response to another.
func TestCompressKeepsResponsesApart(t *testing.T) {
	kept := make(chan io.Writer, 64)
	r := routerWith(compress)
	r.GET("/{id}", func(c *ramjet.Context) error {
		w, _ := c.HTTP()
		select {
		case old := <-kept:
			_, _ = io.WriteString(old, "late") // it must fail
		default:
		}
		_, err := io.WriteString(w, large+c.Param("id"))
		context.AfterFunc(c.Context(), func() { kept <- w })
		return err
	})
	c := st.Start(t, st.Mode{Impl: st.Auto}, r).Caller()
	var wg sync.WaitGroup
	for _, coding := range lines("gzip", "br", "zstd", "gzip") {
		wg.Go(func() {
			for i := range 10 {
				id := fmt.Sprint(coding, i)
				expectContent(t, id, c.Do(st.Call{Send: "GET /" + id, Header: lines("Accept-Encoding: " + coding)}), large+id)
			}
		})
	}
	wg.Wait()
}
