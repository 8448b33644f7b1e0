//go:build unix

package files_test

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet/files"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestChangedFileIsNeverServedStale(t *testing.T) {
	// Each change keeps the size and the time of modification, as copying tools can.
	put := func(t *testing.T, dir, name, content string) {
		write(t, dir, map[string]string{name: content})
		must(t, os.Chtimes(filepath.Join(dir, name), longAgo, longAgo))
	}
	changes := map[string]func(t *testing.T, top, content string) (status int){
		"rewritten": func(t *testing.T, top, content string) int { put(t, top, "one/f", content); return 200 },
		"renamed over": func(t *testing.T, top, content string) int {
			put(t, top, "new", content)
			must(t, os.Rename(top+"/new", top+"/one/f"))
			return 200
		},
		"root rebuilt": func(t *testing.T, top, content string) int {
			must(t, os.RemoveAll(top+"/one"))
			put(t, top, "one/f", content)
			return 200
		},
		"root relinked": func(t *testing.T, top, content string) int {
			put(t, top, "two/f", content)
			must(t, errors.Join(os.Remove(top+"/current"), os.Symlink("two", top+"/current")))
			return 200
		},
		"removed":      func(t *testing.T, top, _ string) int { must(t, os.Remove(top+"/one/f")); return 404 },
		"root removed": func(t *testing.T, top, _ string) int { must(t, os.RemoveAll(top+"/one")); return 404 },
		"linked out": func(t *testing.T, top, content string) int {
			put(t, top, "outside", content)
			must(t, errors.Join(os.Remove(top+"/one/f"), os.Symlink("../outside", top+"/one/f")))
			return 404
		},
	}
	if runtime.GOOS != "linux" {
		delete(changes, "rewritten") // only the time of the last change tells
	}
	var later []func()
	for name, change := range changes {
		for _, old := range sizes {
			top, fresh := t.TempDir(), strings.Repeat("n", len(old))
			put(t, top, "one/f", old)
			must(t, os.Symlink("one", top+"/current"))
			c := st.Start(t, st.Mode{Impl: st.Auto}, onDisk(t, top+"/current", nil)).Caller()
			later = append(later, func() {
				calls := under(disks, st.Call{Send: "GET /f?" + url.QueryEscape(name), Status: 200, Want: old})
				for i, call := range calls {
					calls[i].Header = lines("If-None-Match: " + c.Do(call).Header.Get("Etag"))
				}
				status := change(t, top, fresh)
				for _, call := range calls {
					if call.Status, call.Want = status, fresh; status != 200 {
						call.Want = ""
					}
					c.Do(call)
				}
			})
		}
	}
	written := time.Now()
	st.Eventually(t, "the files to be old enough to be remembered", func() bool { return time.Since(written) > files.SettleTime })
	for _, check := range later {
		check()
	}
}

func TestFileThatChangesQuicklyIsServedAsItIs(t *testing.T) {
	dir := t.TempDir()
	c := st.Start(t, st.Mode{Impl: st.Auto}, onDisk(t, dir, nil)).Caller()
	tag := `"none"`
	for i := range 100 {
		content := fmt.Sprintf("%03d", i)
		write(t, dir, map[string]string{"f": content})
		tag = c.Do(st.Call{Send: "GET /dir/f", Header: lines("If-None-Match: " + tag), Status: 200, Want: content}).Header.Get("Etag")
	}
}

func TestFileThatShrinksIsCut(t *testing.T) {
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		dir := write(t, t.TempDir(), map[string]string{"f": ""})
		must(t, os.Truncate(dir+"/f", 256<<20)) // more than the buffers on the way hold
		resp, err := st.Start(t, m, onDisk(t, dir, nil)).Caller().Begin(st.Call{Send: "GET /dir/f"})
		must(t, err)
		defer resp.Body.Close()
		must(t, os.Truncate(dir+"/f", 0))
		if n, err := io.Copy(io.Discard, resp.Body); err == nil || os.IsTimeout(err) {
			t.Errorf("after %d bytes the body ended with %v", n, err)
		}
	})
}
