package ramjet_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	st "github.com/ramjet/ramjet/internal/servertest"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestServerServesFilesLikeNetHTTP(t *testing.T) {
	dir := folderOf(t, map[string]string{"empty": "", "small": "<html>", "large": st.Payload(1e6)})
	dialogues := []dialogue{
		{name: "empty", send: st.Get("/empty")},
		{name: "small", send: st.Get("/small")},
		{name: "large", send: st.Get("/large")},
		{name: "HEAD", send: st.Head("HEAD", "/large")},
		{name: "1.0", send: "GET /large HTTP/1.0\r\n\r\n"},
		{name: "short range", send: st.Get("/large", "Range: bytes=5-9")},
		{name: "long range", send: st.Get("/large", "Range: bytes=1000-700000")},
		{name: "suffix", send: st.Get("/large", "Range: bytes=-100000")},
		{name: "range past the end", send: st.Get("/small", "Range: bytes=9-")},
		{name: "not modified", send: st.Get("/large", "If-Modified-Since: Fri, 01 Jan 2100 00:00:00 GMT")},
		{name: "missing", send: st.Get("/missing")},
		{name: "listing", send: st.Get("/")},
		{name: "pipeline", send: st.Get("/small") + st.Get("/large") + st.Get("/small") + st.Get("/large"), finals: 4},
	}
	for i := range dialogues {
		dialogues[i].handle = func(c *call) { http.FileServer(http.Dir(dir)).ServeHTTP(c.ResponseWriter, c.r) }
	}
	matchNetHTTP(t, dialogues)
}

// Without TLS net/http's ReadFrom flushes after 512 bytes, and with it does
// not; the sizes here get the same framing either way.
func TestServerReadsFromLikeNetHTTP(t *testing.T) {
	dir := folderOf(t, map[string]string{"file": st.Payload(200_000)})
	from := func(c *call, r io.Reader) { c.note(c.ResponseWriter.(io.ReaderFrom).ReadFrom(r)) }
	withFile := func(use func(*call, *os.File)) func(*call) {
		return func(c *call) {
			f, err := os.Open(filepath.Join(dir, "file"))
			if err != nil {
				t.Error(err)
				return
			}
			use(c, f)
			c.note(f.Seek(0, io.SeekCurrent))
			c.note(f.Close())
		}
	}
	matchNetHTTP(t, []dialogue{
		{name: "nothing leaves the status open", handle: func(c *call) { from(c, strings.NewReader("")); c.status(404) }},
		{name: "sniffed", handle: func(c *call) { from(c, iotest.OneByteReader(strings.NewReader("<html>"))) }},
		{name: "large", handle: func(c *call) { from(c, strings.NewReader(st.Payload(100_000))) }},
		{name: "failing reader", handle: func(c *call) { from(c, io.MultiReader(strings.NewReader("x"), iotest.ErrReader(io.ErrUnexpectedEOF))) }},
		{name: "request body", send: sized("body"), handle: func(c *call) { from(c, c.r.Body) }},
		{name: "no body allowed", handle: func(c *call) { from(c.status(204), strings.NewReader("x")) }},
		{name: "file in chunks", handle: withFile(func(c *call, f *os.File) { from(c, f) })},
		{name: "file until close", send: "GET / HTTP/1.0\r\n\r\n", handle: withFile(func(c *call, f *os.File) { from(c, f) })},
		{name: "file for HEAD", send: st.Head("HEAD", "/"), handle: withFile(func(c *call, f *os.File) { from(c.set("Content-Length", "200000"), f) })},
		{name: "file by io.Copy", handle: withFile(func(c *call, f *os.File) { c.note(io.Copy(c.set("Content-Length", "200000").ResponseWriter, f)) })},
		{name: "file under its length", handle: withFile(func(c *call, f *os.File) { from(c.set("Content-Length", "200001"), f) })},
		{name: "part of a file between writes", handle: withFile(func(c *call, f *os.File) {
			c.note(f.Seek(1000, io.SeekStart))
			part := &io.LimitedReader{R: f, N: 100_000}
			from(c.set("Content-Length", "100002").write("<"), part)
			c.write(">").note(part.N)
		})},
		{name: "pipe", handle: func(c *call) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Error(err)
				return
			}
			go func() { say(w, st.Payload(100_000)); _ = w.Close() }()
			from(c.set("Content-Length", "100000"), r)
			c.note(r.Close())
		}},
		{name: "ServeContent", send: st.Get("/", "Range: bytes=10-50000"), handle: func(c *call) {
			http.ServeContent(c.ResponseWriter, c.r, "", time.Time{}, strings.NewReader(st.Payload(100_000)))
		}},
	})
}

// net/http's sendfile path sends the excess, where the next response belongs.
func TestServerSendsNoFileBeyondTheDeclaredLength(t *testing.T) {
	t.Parallel()
	dir := folderOf(t, map[string]string{"file": st.Payload(200_000)})
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			f, err := os.Open(filepath.Join(dir, "file"))
			if err != nil {
				t.Error(err)
				return
			}
			defer func() { _ = f.Close() }()
			w.Header().Set("Content-Length", "100000")
			_, _ = w.(io.ReaderFrom).ReadFrom(f)
		})).Dial()
		c.Send(st.Get("/", "Connection: close"))
		if res := c.Response(); !strings.HasPrefix(st.Payload(100_000), res.Body) {
			t.Errorf("got\n%v", res)
		}
		c.ExpectClosed()
	})
}

func TestServerRemovesMultipartFiles(t *testing.T) {
	t.Parallel()
	var form bytes.Buffer
	mw := multipart.NewWriter(&form)
	part, _ := mw.CreateFormFile("f", "f")
	say(part, st.Payload(5000))
	_ = mw.Close()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := r.ParseMultipartForm(1); err != nil {
				t.Error(err)
			} else if f, _, err := r.FormFile("f"); err == nil {
				say(w, f.(*os.File).Name())
				_ = f.Close()
			}
		})).Dial()
		c.Send(sized(form.String(), "Content-Type: "+mw.FormDataContentType()))
		name := c.Response().Body
		if name == "" {
			t.Fatal("the upload was not spooled to a file")
		}
		st.Eventually(t, name+" to be removed", func() bool { _, err := os.Stat(name); return os.IsNotExist(err) })
	})
}
