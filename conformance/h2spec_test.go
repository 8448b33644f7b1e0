package conformance

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
)

func TestH2specPassesInFull(t *testing.T) {
	h2spec := tool(t, "github.com/summerwind/h2spec/cmd/h2spec")

	// h2spec needs a 200 with some content for GET and POST. An answer before the
	// request's end would race with the faults that it puts there.
	r := ramjet.NewRouter()
	answer := func(c *ramjet.Context) error {
		if _, err := io.Copy(io.Discard, c.Body()); err != nil {
			return err
		}
		return c.String(http.StatusOK, "Hello, World!")
	}
	r.GET("/", answer)
	r.POST("/", answer)

	for _, s := range engines(h2c, h2) {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			host, port, err := net.SplitHostPort(s.start(t, r).addr)
			must(t, err)
			args := []string{"--strict", "--host", host, "--port", port, "--timeout", "10"}
			if s.protocol == h2 {
				args = append(args, "--tls", "--insecure")
			}
			// It also exits with 0 when it skips cases, or runs none.
			out, err := run(t, h2spec, args...)
			if err != nil || !strings.Contains(out, "\n146 tests, 146 passed, 0 skipped, 0 failed\n") {
				t.Errorf("%v\n%s", err, out[max(0, strings.Index(out, "Failures:")):])
			}
		})
	}
}
