package files_test

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/files"
	st "github.com/ramjet/ramjet/internal/servertest"
)

//go:embed all:testdata/site
var embedded embed.FS

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lines(s ...string) []string { return s }

// write makes files in dir, each with its name's content.
func write(t testing.TB, dir string, contents map[string]string) string {
	t.Helper()
	for name, content := range contents {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// onDisk returns a router that serves dir as /dir/ and, through os.DirFS, as /dirfs/.
func onDisk(t testing.TB, dir string, opts *files.Options, mw ...ramjet.Middleware) *ramjet.Router {
	t.Helper()
	folder, err := files.Dir(dir, opts)
	must(t, err)
	t.Cleanup(func() { must(t, folder.Close()) })
	r := ramjet.NewRouter()
	r.Use(mw...)
	r.GET("/dir/{path...}", folder.Serve)
	mount(t, r, "/dirfs", os.DirFS(dir), opts)
	return r
}

func mount(t testing.TB, r *ramjet.Router, prefix string, fsys fs.FS, opts *files.Options) {
	t.Helper()
	s, err := files.FS(fsys, opts)
	must(t, err)
	r.GET(prefix+"/*name", s.Serve)
}

var disks = lines("/dir", "/dirfs")

// under returns the calls once for each prefix.
func under(prefixes []string, calls ...st.Call) (all []st.Call) {
	for _, prefix := range prefixes {
		for _, call := range calls {
			call.Send = strings.Replace(call.Send, " ", " "+prefix, 1)
			all = append(all, call)
		}
	}
	return all
}

// checkSite makes the calls on testdata/site, as a folder, an os.DirFS and an embed.FS.
func checkSite(t *testing.T, opts *files.Options, calls ...st.Call) {
	t.Helper()
	site, err := fs.Sub(embedded, "testdata/site")
	must(t, err)
	r := onDisk(t, "testdata/site", opts)
	mount(t, r, "/embed", site, opts)
	st.CheckEverywhere(t, r, under(append(lines("/embed"), disks...), calls...)...)
}

func missing(targets ...string) (calls []st.Call) {
	for _, target := range targets {
		calls = append(calls, st.Call{Send: "GET " + target, Status: 404, Want: "Not Found\n"})
	}
	return calls
}

func TestFilesAndIndexPages(t *testing.T) {
	checkSite(t, nil,
		st.Call{Send: "GET /", Status: 200, Want: "home\n", WantHeader: lines("Content-Type: text/html; charset=utf-8")},
		st.Call{Send: "GET /docs/", Status: 200, Want: "docs\n"},
		st.Call{Send: "GET /docs/index.html", Status: 200, Want: "docs\n"},
		st.Call{Send: "GET /docs?a=b", Status: 301, WantHeader: lines("Location: ./docs/?a=b")},
		st.Call{Send: "GET /app.css", Status: 200, WantHeader: lines("Content-Type: text/css; charset=utf-8", "Cache-Control: no-cache", "Accept-Ranges: bytes")},
		st.Call{Send: "HEAD /app.css", Status: 200, WantHeader: lines("Content-Length: 19")},
		st.Call{Send: "GET /app.css", Header: lines("Range: bytes=0-3"), Status: 206, Want: "body"},
		st.Call{Send: "GET /app.css", Header: lines("If-None-Match: *"), Status: 304},
		st.Call{Send: "GET /empty.txt", Status: 200, WantHeader: lines("Content-Length: 0")},
		st.Call{Send: "GET /bare/untyped", Status: 200, WantHeader: lines("Content-Type: text/html; charset=utf-8")},
		st.Call{Send: "GET /bare/50%25%20a+b%20%C3%A9.txt", Status: 200, Want: "plain\n"},
		st.Call{Send: "GET /bare/50%25%20a%2Bb%20é.txt", Status: 200, Want: "plain\n"},
		st.Call{Send: "PUT /app.css", Status: 405},
	)
}

func TestWhatIsNotServedByDefault(t *testing.T) {
	checkSite(t, nil, missing(
		"/none", "/app.css/", "/app.css/below", "/bare", "/bare/", "/nul%00", "/%FF", "/"+strings.Repeat("long", 100),
		"/.env", "/%2Eenv", "/.private/", "/.private/key", "/bare/.draft", "/bare%2F.draft", "/bare%5C.draft", "/docs/../.env",
		"/../../files.go", "/%2E%2E%2F%2E%2E%2Ffiles.go", "/%252E%252E/site/app.css", "/./app.css", "//", "//app.css", "/docs//index.html",
	)...)
}

func TestDotfilesStayInTheRoot(t *testing.T) {
	checkSite(t, &files.Options{Dotfiles: true}, append(missing("/..", "/../site/.env", "/docs/../../../files.go"),
		st.Call{Send: "GET /.private/key", Status: 200, Want: "secret\n"})...)
}

func TestIndexAndCacheControl(t *testing.T) {
	checkSite(t, &files.Options{Index: "untyped", CacheControl: "max-age=60"},
		st.Call{Send: "GET /bare/", Want: "<html>\n", WantHeader: lines("Cache-Control: no-cache")},
		st.Call{Send: "GET /app.css", Status: 200, WantHeader: lines("Cache-Control: max-age=60")},
		st.Call{Send: "GET /app.css", Header: lines("If-None-Match: *"), Status: 304, WantHeader: lines("Cache-Control: max-age=60")},
		st.Call{Send: "GET /", Status: 404, WantHeader: lines("Cache-Control: ")},
	)
}

func TestSinglePageFallback(t *testing.T) {
	checkSite(t, &files.Options{SPA: true, CacheControl: "max-age=60"}, append(missing("/gone.js", "/.env", "/users/../../x"),
		st.Call{Send: "GET /users/7", Status: 200, Want: "home\n", WantHeader: lines("Cache-Control: no-cache")},
		st.Call{Send: "GET /users/a.b", Header: lines("Accept: text/html,*/*"), Status: 200, Want: "home\n", WantHeader: lines("Vary: Accept")},
		st.Call{Send: "GET /bare/", Status: 200, Want: "home\n"},
		st.Call{Send: "GET /docs/", Status: 200, Want: "docs\n"},
	)...)
}

func TestServeWithoutARestParameter(t *testing.T) {
	s, err := files.Dir("testdata/site", nil)
	must(t, err)
	defer s.Close()
	r := ramjet.NewRouter()
	r.GET("/docs/{page}", s.Serve)
	r.GET("/by-name", func(c *ramjet.Context) error { return s.ServeFile(c, c.Query("name")) })
	st.CheckEverywhere(t, r, append(missing("/by-name?name=../../files.go", "/by-name?name=//app.css"),
		st.Call{Send: "GET /docs/index.html", Want: "docs\n"}, st.Call{Send: "GET /by-name?name=/index.html", Want: "home\n"})...)
}

func TestBadOptionNamesItself(t *testing.T) {
	for _, tt := range []struct {
		name string
		opts files.Options
	}{
		{"Options.Index", files.Options{Index: "docs/index.html"}},
		{"Options.Index", files.Options{Index: ".."}},
		{"Options.CacheControl", files.Options{CacheControl: "a\nb"}},
		{"Options.SPA", files.Options{SPA: true, Index: "none.html"}},
		{"Options.SPA", files.Options{SPA: true, Index: "docs"}},
	} {
		_, fromDir := files.Dir("testdata/site", &tt.opts)
		_, fromFS := files.FS(os.DirFS("testdata/site"), &tt.opts)
		if !strings.Contains(fmt.Sprint(fromDir), tt.name) || !strings.Contains(fmt.Sprint(fromFS), tt.name) {
			t.Errorf("%+v: got %v and %v, want %s named", tt.opts, fromDir, fromFS, tt.name)
		}
	}
	if _, err := files.Dir("testdata/none", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
	if _, err := files.FS(nil, nil); err == nil {
		t.Error("a nil file system was taken")
	}
}

// failing is a file system that gives its error for every name.
type failing struct{ err error }

func (f failing) Open(string) (fs.File, error) { return nil, f.err }

func TestFailureIsNotTakenForAbsence(t *testing.T) {
	r := ramjet.NewRouter()
	mount(t, r, "/refused", failing{fs.ErrPermission}, nil)
	mount(t, r, "/broken", failing{errors.New("the disk is on fire")}, nil)
	closed, err := files.Dir("testdata/site", nil)
	must(t, err)
	must(t, closed.Close())
	r.GET("/app.css", closed.Serve)
	st.CheckEverywhere(t, r, st.Call{Send: "GET /refused/a", Status: 403}, st.Call{Send: "GET /broken/a", Status: 500}, st.Call{Send: "GET /app.css", Status: 500})
}
