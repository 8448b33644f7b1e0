//go:build unix

package files_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ramjet/ramjet/files"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestNothingLeadsOutOfTheRoot(t *testing.T) {
	top := write(t, t.TempDir(), map[string]string{
		"outside/index.html": "secret", "outside/a.txt": "secret", "site/a.txt": "public", "site/sub/b.txt": "public", "site/odd/a.txt": "",
	})
	dir := filepath.Join(top, "site")
	for link, target := range map[string]string{
		"inside": "sub/b.txt", "folder": "sub", "sub/up": "../a.txt",
		"escape": "../outside/a.txt", "parent": "..", "chain": "escape", "around": "../site/a.txt", "loop": "loop", "dangling": "none",
		"absolute": filepath.Join(top, "outside"), "odd/index.html": "../../outside/index.html", "a.txt.gz": "../outside/a.txt",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o644))
	r := onDisk(t, dir, &files.Options{Precompressed: true})
	st.CheckEverywhere(t, r, slices.Concat(
		under(disks, missing("/escape", "/parent/outside/a.txt", "/parent/outside/", "/chain", "/around", "/loop", "/dangling", "/absolute/a.txt", "/absolute", "/odd/", "/pipe")...),
		under(disks, st.Call{Send: "GET /a.txt", Header: lines("Accept-Encoding: gzip"), Want: "public"}),
		under(lines("/dir/inside", "/dir/folder/b.txt", "/dir/sub/up"), st.Call{Send: "GET ", Status: 200, Want: "public"}),
		missing("/dirfs/inside", "/dirfs/folder/b.txt"),
	)...)

	c := st.Start(t, st.Mode{Impl: st.Auto}, onDisk(t, dir, &files.Options{List: true})).Caller()
	c.Check(under(disks, missing("/parent/", "/absolute/")...)...)
	names := regexp.MustCompile(`href="[^"]*`).FindAllString(c.Do(st.Call{Send: "GET /dir/"}).Body, -1)
	if got := strings.ReplaceAll(strings.Join(names, " "), `href="./`, ""); got != "a.txt folder/ inside odd/ sub/" {
		t.Errorf("the listing has %s", got)
	}
}
