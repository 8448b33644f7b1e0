package files

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ramjet/ramjet"
)

// maxListed bounds a listing.
const maxListed = 10_000

func (s *Server) list(c *ramjet.Context, name string) error {
	opened, err := s.source.Open(name)
	if err != nil {
		return failure(err)
	}
	defer opened.Close()
	dir, ok := opened.(fs.ReadDirFile)
	if !ok {
		return failure(fs.ErrNotExist)
	}
	entries, err := dir.ReadDir(maxListed + 1)
	if err != nil && err != io.EOF {
		return failure(err)
	}
	shown := entries[:min(len(entries), maxListed)]
	slices.SortFunc(shown, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })

	var page bytes.Buffer
	fmt.Fprintf(&page, `<!doctype html>
<meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>%s</title>
<h1>%[1]s</h1>
<ul>
`, html.EscapeString(c.Path()))
	if name != "." {
		page.WriteString("<li><a href=\"../\">../</a>\n")
	}
	for _, entry := range shown {
		kind := entry.Type()
		if kind&fs.ModeSymlink != 0 {
			if info, err := s.source.Stat(path.Join(name, entry.Name())); err == nil {
				kind = info.Mode()
			}
		}
		slash := ""
		if kind.IsDir() {
			slash = "/"
		}
		if (kind.IsDir() || kind.IsRegular()) && !s.hides(entry.Name()) {
			fmt.Fprintf(&page, "<li><a href=\"./%s\">%s</a>\n", html.EscapeString(url.PathEscape(entry.Name()))+slash, html.EscapeString(entry.Name())+slash)
		}
	}
	if page.WriteString("</ul>\n"); len(entries) > maxListed {
		fmt.Fprintf(&page, "<p>Only %d of the names are shown.\n", maxListed)
	}
	c.SetHeader("Cache-Control", "no-cache")
	return c.Blob(http.StatusOK, "text/html; charset=utf-8", page.Bytes())
}
