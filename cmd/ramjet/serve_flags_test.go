//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestServeListsFallsBackAndCompressesOnlyWhenAsked(t *testing.T) {
	css := strings.Repeat("a { top: 0 }\n", 200)
	dir := folder(t, map[string]string{"index.html": "home", "bare/name.txt": "", "a.css": css, "b.css": css})
	must(t, os.WriteFile(filepath.Join(dir, "b.css.br"), []byte("ready-made"), 0o644))
	for _, flag := range []string{"--quiet", "--list", "--spa", "--compress"} {
		p := start(t, dir, "--addr", "127.0.0.1:0", flag)
		_, listing := p.fetch(t, "GET /bare/")
		_, fallback := p.fetch(t, "GET /users/7")
		made, _ := p.fetch(t, "GET /a.css", "Accept-Encoding", "br")
		_, sibling := p.fetch(t, "GET /b.css", "Accept-Encoding", "br")
		got := []bool{strings.Contains(listing, "name.txt"), fallback == "home", made.Header.Get("Content-Encoding") == "br", sibling == "ready-made"}
		if want := []bool{flag == "--list", flag == "--spa", flag == "--compress", flag == "--compress"}; !slices.Equal(got, want) {
			t.Errorf("%s: listing, fallback, compression and sibling are %v, want %v", flag, got, want)
		}
	}
}

func TestServeLogsEachRequestOnOneLine(t *testing.T) {
	p := start(t, folder(t, map[string]string{"f": "hello"}), "--addr", "127.0.0.1:0")
	for request, want := range map[string]string{
		"GET /f?token=secret": `method=GET path=/f route=/{path...} status=200 bytes=5 `,
		"GET /a%0Ab%1B":       `method=GET path="/a\nb\x1b" route=/{path...} status=404 `,
	} {
		p.fetch(t, request)
		if line, _ := p.stderr.ReadString('\n'); !strings.Contains(line, want) || !strings.HasSuffix(line, " client=127.0.0.1\n") {
			t.Errorf("%s logged %q, want %q in it", request, line, want)
		}
	}
}
