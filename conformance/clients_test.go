package conformance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
)

// bigText is more than the server's and nghttp's windows for a stream.
var bigText = strings.Repeat(longText, 10)

// A usage is a command line, less the server's address, and what it must print.
type usage struct {
	name, path string
	args       []string
	want       string
}

// commandSite returns a handler, and the name of a file of bigText to send to it.
func commandSite(t *testing.T) (http.Handler, string) {
	r := ramjet.NewRouter()
	r.GET("/proto", ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })))
	r.GET("/big", func(c *ramjet.Context) error { return c.String(http.StatusOK, bigText) })
	r.GET("/cookie", func(c *ramjet.Context) error { return c.String(http.StatusOK, c.Header("Cookie")) })
	r.POST("/digest", func(c *ramjet.Context) error { return c.String(http.StatusOK, digest(c.Body())) })
	r.POST("/trailer", ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, r.Trailer.Get("Checksum"))
	})))
	file := filepath.Join(t.TempDir(), "big.txt")
	must(t, os.WriteFile(file, []byte(bigText), 0o600))
	return r, file
}

func (u usage) try(t *testing.T, s site, program string, common ...string) {
	t.Run(u.name, func(t *testing.T) {
		got, err := run(t, program, slices.Concat(common, u.args, []string{s.url + u.path})...)
		if err != nil || got != u.want {
			t.Errorf("got %d bytes %.200q, %v; want %d bytes %.200q", len(got), got, err, len(u.want), u.want)
		}
	})
}

func TestCurl(t *testing.T) {
	curl := installed(t, "curl")
	h, file := commandSite(t)
	uploaded := digest(strings.NewReader(bigText))
	for _, s := range engines(h2c, h2) {
		t.Run(s.String(), func(t *testing.T) {
			version, upgraded := "--http2", "HTTP/2.0"
			if s.protocol == h2c {
				version, upgraded = "--http2-prior-knowledge", "HTTP/1.1" // "Upgrade: h2c" is ignored
			}
			site := s.start(t, h)
			for _, u := range []usage{
				{"HTTP2", "/proto", []string{version}, "HTTP/2.0"},
				{"HTTP1 on the same port", "/proto", []string{"--http1.1"}, "HTTP/1.1"},
				{"negotiation", "/proto", []string{"--http2"}, upgraded},
				{"download", "/big", []string{version}, bigText},
				{"HEAD", "/big", []string{version, "--head", "--output", os.DevNull, "--write-out", "%{http_code} %{size_download}"}, "200 0"},
				{"upload", "/digest", []string{version, "--data-binary", "@" + file}, uploaded},
				{"upload after 100 Continue", "/digest", []string{version, "--header", "Expect: 100-continue", "--data-binary", "@" + file}, uploaded},
			} {
				u.try(t, site, curl, "--disable", "--silent", "--show-error", "--noproxy", "*", "--insecure") // OpenSSL rejects the test certificate, which names no issuer
			}
		})
	}
}

func TestNghttp(t *testing.T) {
	nghttp := installed(t, "nghttp")
	h, file := commandSite(t)
	uploaded := digest(strings.NewReader(bigText))
	for _, s := range engines(h2c, h2) {
		t.Run(s.String(), func(t *testing.T) {
			site := s.start(t, h)
			for _, u := range []usage{
				{"GET", "/proto", nil, "HTTP/2.0"},
				{"many streams", "/proto", []string{"--multiply=100"}, strings.Repeat("HTTP/2.0", 100)},
				{"no header table", "/proto", []string{"--multiply=3", "--header-table-size=0"}, strings.Repeat("HTTP/2.0", 3)},
				{"CONTINUATION", "/proto", []string{"--continuation"}, "HTTP/2.0"},
				{"cookie crumbs", "/cookie", []string{"--header=cookie: a=1", "--header=cookie: b=2"}, "a=1; b=2"},
				{"download", "/big", nil, bigText},
				{"small window", "/big", []string{"--window-bits=10"}, bigText},
				{"upload", "/digest", []string{"--data", file}, uploaded},
				{"padded upload of unknown length", "/digest", []string{"--data", file, "--padding=200", "--no-content-length"}, uploaded},
				{"upload after 100 Continue", "/digest", []string{"--data", file, "--expect-continue"}, uploaded},
				{"trailer", "/trailer", []string{"--data", file, "--trailer=checksum: abc"}, "abc"},
			} {
				u.try(t, site, nghttp)
			}
		})
	}
}
