package files_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/files"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

var sizes = map[string]string{"small.txt": st.Payload(5000), "large.txt": st.Payload(70_000)}

var longAgo = time.Date(2020, 2, 3, 4, 5, 6, 7e8, time.UTC)

func TestRangesAndConditionsMatchFileServer(t *testing.T) {
	dir := write(t, t.TempDir(), sizes)
	for name := range sizes {
		must(t, os.Chtimes(filepath.Join(dir, name), longAgo, longAgo))
	}
	then, before := longAgo.Format(http.TimeFormat), longAgo.Add(-time.Second).Format(http.TimeFormat)
	headers := [][]string{
		nil, {"Range: bytes=0-0"}, {"Range: bytes=100-"}, {"Range: bytes=-10"}, {"Range: bytes=10-9999999"}, {"Range: bytes=9999999-"},
		{"Range: bytes=5-1"}, {"Range: lines=1-2"}, {"Range: bytes=0-1,10-11"}, {"Range: bytes=0-,0-,0-"},
		{"If-None-Match: TAG"}, {"If-None-Match: W/TAG"}, {`If-None-Match: "a,b", TAG`}, {`If-None-Match: "other"`}, {"If-None-Match: *"},
		{"If-Modified-Since: " + then}, {"If-Modified-Since: " + before}, {"If-Modified-Since: yesterday"},
		{`If-None-Match: "other"`, "If-Modified-Since: " + then}, {"If-None-Match: TAG", "If-Modified-Since: " + before},
		{"If-Match: TAG"}, {"If-Match: W/TAG"}, {`If-Match: "other"`, "If-None-Match: TAG"},
		{"If-Unmodified-Since: " + then}, {"If-Unmodified-Since: " + before}, {"Range: bytes=1-2", "If-None-Match: TAG"},
		{"Range: bytes=1-2", "If-Range: TAG"}, {"Range: bytes=1-2", "If-Range: W/TAG"}, {"Range: bytes=1-2", "If-Range: " + then},
		{"Range: bytes=1-2", "If-Range: " + before},
	}
	boundary := regexp.MustCompile(`[0-9a-f]{60}`)
	describe := func(res *st.Response) string {
		text := fmt.Sprint(res.Status)
		for _, name := range lines("Accept-Ranges", "Content-Range", "Content-Type", "Etag", "Last-Modified") {
			text += " " + name + "=" + res.Header.Get(name)
		}
		if res.Status == http.StatusPartialContent && len(res.Body) < 1000 {
			return boundary.ReplaceAllString(text+res.Body, "")
		}
		return text + st.Abridge(res.Body)
	}
	r := onDisk(t, dir, nil)
	r.Mount("/oracle", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", r.Header.Get("Tag")) // which FileServer does not make
		http.StripPrefix("/oracle", http.FileServer(http.Dir(dir))).ServeHTTP(w, r)
	}))
	modes := slices.DeleteFunc(st.WithH2(st.Modes()), func(m st.Mode) bool { return m.TLS })
	st.Run(t, modes, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		for _, call := range under(disks, st.Call{Send: "GET /small.txt"}, st.Call{Send: "GET /large.txt"}, st.Call{Send: "HEAD /large.txt"}) {
			tag := c.Do(call).Header.Get("Etag")
			for _, header := range headers {
				call.Header = lines("Tag: " + tag)
				for _, line := range header {
					call.Header = append(call.Header, strings.Replace(line, "TAG", tag, 1))
				}
				oracle := st.Call{Send: regexp.MustCompile("/dir(fs)?").ReplaceAllString(call.Send, "/oracle"), Header: call.Header}
				// An error has no content to describe.
				if got, want := c.Do(call), c.Do(oracle); got.Status != want.Status || got.Status != 412 && describe(got) != describe(want) {
					t.Errorf("%s %q:\n got %s\nwant %s", call.Send, header, describe(got), describe(want))
				}
			}
		}
	})
}

func TestTimesThatMeanNothingAreNotSent(t *testing.T) {
	r, large := ramjet.NewRouter(), []byte(sizes["large.txt"])
	mount(t, r, "", fstest.MapFS{
		"a": {Data: large}, "same": {Data: large, ModTime: time.Unix(1, 0)}, "other": {Data: append(slices.Clone(large[1:]), 0)},
		"future": {Data: large, ModTime: time.Now().Add(time.Hour)},
	}, nil)
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c, undated := st.Start(t, m, r).Caller(), lines("Last-Modified: ")
		has := lines("If-None-Match: " + c.Do(st.Call{Send: "GET /a", Want: string(large), WantHeader: undated}).Header.Get("Etag"))
		c.Check(
			st.Call{Send: "GET /same", Header: has, Status: 304},
			st.Call{Send: "GET /other", Header: has, Status: 200},
			st.Call{Send: "GET /same", Header: lines("If-Modified-Since: " + longAgo.Format(http.TimeFormat)), Status: 200, WantHeader: undated},
			st.Call{Send: "GET /future", Status: 200, WantHeader: undated},
		)
	})
}

func TestFilesThatCannotSeekKeepTheirConditions(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must(t, w.AddFS(os.DirFS(write(t, t.TempDir(), sizes))))
	must(t, w.Close())
	zipped, err := zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
	must(t, err)
	r := ramjet.NewRouter()
	mount(t, r, "", zipped, nil)
	const part = "Range: bytes=1-2"
	st.CheckEverywhere(t, r,
		st.Call{Send: "GET /small.txt", Header: lines(part), Status: 206},
		st.Call{Send: "GET /large.txt", Header: lines(part), Status: 200, Want: sizes["large.txt"], WantHeader: lines("Accept-Ranges: ")},
		st.Call{Send: "GET /large.txt", Header: lines(part, "If-None-Match: *"), Status: 304},
		st.Call{Send: "GET /large.txt", Header: lines(part, "If-Match: *"), Status: 200, Want: sizes["large.txt"]},
		st.Call{Send: "GET /large.txt", Header: lines(`If-Match: "other"`), Status: 412},
	)
}

func TestPrecompressedSiblings(t *testing.T) {
	dir := t.TempDir()
	for name, at := range map[string]time.Time{
		"a.css": longAgo, "a.css.gz": longAgo.Truncate(time.Second), "a.css.br": longAgo, "a.css.zst": longAgo.Add(time.Hour),
		"b.css": longAgo, "b.css.gz": longAgo.Add(-time.Millisecond), "c.css.gz": longAgo,
	} {
		write(t, dir, map[string]string{name: name + sizes["small.txt"]})
		must(t, os.Chtimes(filepath.Join(dir, name), at, at))
	}
	gives := func(name, accept, sibling, coding string) st.Call {
		return st.Call{Send: "GET /" + name, Header: lines("Accept-Encoding: " + accept), Status: 200, Want: name + sibling + sizes["small.txt"], WantHeader: lines(
			"Content-Encoding: "+coding, "Content-Type: text/css; charset=utf-8", "Vary: Accept-Encoding",
		)}
	}
	st.CheckEverywhere(t, onDisk(t, dir, &files.Options{Precompressed: true}), under(disks,
		gives("a.css", "gzip, zstd, br", ".br", "br"), gives("a.css", "br;q=0.5, zstd", ".zst", "zstd"), gives("a.css", "gzip", ".gz", "gzip"),
		gives("a.css", "GZIP;q=0", "", ""), gives("b.css", "gzip", "", ""),
		st.Call{Send: "GET /a.css", Header: lines("Accept-Encoding: br", "Range: bytes=0-7"), Status: 206, Want: "a.css.br", WantHeader: lines("Content-Encoding: br")},
		st.Call{Send: "GET /c.css", Header: lines("Accept-Encoding: gzip"), Status: 404},
	)...)

	c := st.Start(t, st.Mode{Impl: st.Auto}, onDisk(t, dir, &files.Options{Precompressed: true}, middleware.Compress(middleware.CompressOptions{}))).Caller()
	has := "If-None-Match: " + c.Do(under(disks, gives("a.css", "gzip", ".gz", "gzip"))[0]).Header.Get("Etag")
	c.Check(
		st.Call{Send: "GET /dir/a.css", Header: lines(has, "Accept-Encoding: gzip"), Status: 304, WantHeader: lines("Vary: Accept-Encoding")},
		st.Call{Send: "GET /dir/a.css", Header: lines(has), Status: 200},
	)
	st.Start(t, st.Mode{Impl: st.Auto}, onDisk(t, dir, nil)).Caller().Do(
		st.Call{Send: "GET /dir/a.css", Header: lines("Accept-Encoding: br"), Status: 200, WantHeader: lines("Content-Encoding: ", "Vary: ")})
}
