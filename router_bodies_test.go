package ramjet_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// before is net/http middleware that calls f first.
func before(f func(*http.Request)) ramjet.Middleware {
	return ramjet.WrapMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(r); next.ServeHTTP(w, r) })
	})
}

func limitedTo(n int64) ramjet.Middleware {
	return func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error { c.SetBodyLimit(n); return next(c) }
	}
}

func formWithFile(target string) routerCall {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("a", "1")
	file, _ := form.CreateFormFile("f", "name.txt")
	say(file, st.Payload(5000))
	_ = form.Close()
	return routerCall{send: "POST " + target, header: []string{"Content-Type: " + form.FormDataContentType()}, body: body.String(), status: 200}
}

func TestUploadsParsedByWrappedMiddlewareAreRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	parse := func(r *http.Request) { _ = r.ParseMultipartForm(1) }
	r := ramjet.NewRouter()
	useFile := func(c *ramjet.Context) error { _, err := c.FormFile("f"); return err }
	r.POST("/passed", useFile, before(parse))
	r.POST("/refused", useFile, ramjet.WrapMiddleware(func(http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { parse(r) })
	}))
	checkCalls(t, r, []routerCall{formWithFile("/passed"), formWithFile("/refused")})
	st.Eventually(t, "the temporary files to go", func() bool { left, _ := os.ReadDir(dir); return len(left) == 0 })
}

func TestBodyStateCrossesTheBridge(t *testing.T) {
	t.Parallel()
	r := ramjet.NewRouter()
	r.POST("/inflated", func(c *ramjet.Context) error {
		n, err := io.Copy(io.Discard, c.Body())
		return c.String(http.StatusOK, fmt.Sprint(n, " ", errorKind(err)))
	}, limitedTo(1<<20), before(func(r *http.Request) { r.Body, _ = gzip.NewReader(r.Body) }), limitedTo(5000))
	r.POST("/form", ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _, err := r.FormFile("f")
		say(w, r.FormValue("a"), r.FormValue("q"), err)
	})), func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error { _, _ = c.Form(); return next(c) }
	})
	r.POST("/audited", func(c *ramjet.Context) error { _, err := c.BodyBytes(); return err }, func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error {
			_ = next(c)
			body, _ := c.BodyBytes()
			return c.Blob(http.StatusOK, "text/plain", body)
		}
	}, before(func(*http.Request) {}))

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(make([]byte, 100_000))
	_ = packer.Close()
	form := formWithFile("/form?q=2")
	form.want = "12<nil>"
	checkCalls(t, r, []routerCall{
		{send: "POST /inflated", body: packed.String(), want: "5000 over 5000"},
		form,
		{send: "POST /audited", body: "hello", want: "hello"},
	})
}

func TestRouterRefusesWhatItCouldMisread(t *testing.T) {
	t.Parallel()
	r := ramjet.NewRouter()
	r.Mount("/static", sayPath)
	r.POST("/json", func(c *ramjet.Context) error { return c.BindJSON(new(string)) })
	r.GET("/nil", func(*ramjet.Context) error { return (*ramjet.Error)(nil) })
	checkCalls(t, r, []routerCall{
		{send: "GET /static/a..b/..c", status: 200},
		{send: "GET /static/../secret", status: 404},
		{send: "GET /static/%2e%2e%2Fsecret", status: 404},
		{send: "GET /static/..", status: 404},
		{send: "POST /json", body: "\"Caf\xe9\"", status: 400, mentions: "UTF-8"},
		{send: "GET /nil", status: 500},
	})
}

func TestBodyThatIsLateOrDeclaredTooLarge(t *testing.T) {
	t.Parallel()
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error { return c.BindJSON(new(any)) })
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Dial()
		c.Send(st.Head("POST", "/", "Content-Length: 999999999", "Expect: 100-continue"))
		if res := c.Response(); res.Status != http.StatusRequestEntityTooLarge {
			t.Errorf("want 413 without being asked for the body; got %v", res)
		}
		st.Timed(t, func(t testing.TB, d time.Duration) {
			c := st.Start(t, m, r, func(s *ramjet.Server) { s.ReadTimeout = d }).Dial()
			c.Send(st.Head("POST", "/", "Content-Length: 9") + "[")
			if res := c.Response(); res.Status != http.StatusRequestTimeout || res.Header.Get("Connection") != "close" {
				t.Errorf("want 408 and close; got %v", res)
			}
		})
	})
}
