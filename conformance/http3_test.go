package conformance

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/sse"
)

// gtlsclient, of ngtcp2, shares no code with quic-go. It exits with 0 whatever happens, so
// only what it has saved counts.
func TestNgtcp2SpeaksHTTP3(t *testing.T) {
	program, large := installed(t, "gtlsclient"), servertest.Payload(8<<20)
	source := filepath.Join(t.TempDir(), "upload")
	must(t, os.WriteFile(source, []byte(large), 0o600))

	r := ramjet.NewRouter()
	r.GET("/proto", ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) })))
	r.GET("/large", func(c *ramjet.Context) error { return c.String(http.StatusOK, large) })
	r.GET("/words/{word}", func(c *ramjet.Context) error { return c.String(http.StatusOK, c.Param("word")) })
	r.GET("/events", func(c *ramjet.Context) error {
		return sse.Serve(c, nil, func(s *sse.Stream) error { return s.Send(sse.Event{ID: "1", Data: "a\nb"}) })
	})
	r.POST("/echo", func(c *ramjet.Context) error { _, err := io.Copy(c, c.Body()); return err })
	s := servertest.Start(t, servertest.H3(), r)
	host, port, _ := net.SplitHostPort(s.Addr.String())

	for name, tt := range map[string]struct {
		flags []string
		want  map[string]string // by path
	}{
		"streams at once":   {nil, map[string]string{"/proto": "HTTP/3.0", "/words/one": "one", "/words/two": "two", "/missing": "Not Found\n"}},
		"events":            {nil, map[string]string{"/events": "id: 1\ndata: a\ndata: b\n\n"}},
		"download":          {nil, map[string]string{"/large": large}},
		"download, 2% lost": {[]string{"--rx-loss=0.02"}, map[string]string{"/large": large}},
		"upload":            {[]string{"--http-method=POST", "--data=" + source}, map[string]string{"/echo": large}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			args := append(tt.flags, "--quiet", "--exit-on-all-streams-close", "--download="+dir, host, port)
			for path := range tt.want {
				args = append(args, s.URL(path))
			}
			_, err := run(t, program, args...)
			must(t, err)
			for path, want := range tt.want {
				if got, err := os.ReadFile(filepath.Join(dir, filepath.Base(path))); string(got) != want {
					t.Errorf("%s: got %s, %v; want %s", path, servertest.Abridge(string(got)), err, servertest.Abridge(want))
				}
			}
		})
	}
}
