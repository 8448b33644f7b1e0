package ramjet_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
)

// An offerReader is empty, and records the room that it was offered.
type offerReader struct{ room int }

func (r *offerReader) Read(p []byte) (int, error) { r.room = len(p); return 0, io.ErrUnexpectedEOF }

func TestContextTrustsContentLengthOnlySoFar(t *testing.T) {
	r, body := ramjet.NewRouter(), new(offerReader)
	r.POST("/", func(c *ramjet.Context) error { _, _ = c.BodyBytes(); return nil })
	request := httptest.NewRequest("POST", "/", body)
	request.ContentLength = defaultBodyCap
	if r.ServeHTTP(httptest.NewRecorder(), request); body.room == 0 || body.room > 64<<10+1 {
		t.Errorf("room for %d bytes was made before any came", body.room)
	}
}

func TestContextKeepsLargeUploadsInTemporaryFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	stored := func() string { files, _ := os.ReadDir(dir); return fmt.Sprint(len(files)) }
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error {
		if _, err := c.FormFile("doc"); err != nil {
			return err
		}
		return c.String(http.StatusOK, stored())
	}, limitedTo(2*defaultBodyCap))
	for size, want := range map[int]string{10 << 20: "0", 10<<20 + 1: "1"} {
		w, request := httptest.NewRecorder(), httptest.NewRequest("POST", "/", strings.NewReader(filePart+strings.Repeat("x", size)+lastPart))
		request.Header.Set("Content-Type", "multipart/form-data; boundary=B")
		if r.ServeHTTP(w, request); w.Body.String() != want || stored() != "0" {
			t.Errorf("%d bytes: %s files in the handler, want %s; %s after it", size, w.Body, want, stored())
		}
	}
}

func TestContextBoundsThePartsOfAForm(t *testing.T) {
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error { _, err := c.Form(); return err })
	form := func(parts int) string { return strings.Repeat(titlePart, parts-1) + filePart + lastPart }
	checkCalls(t, r, []routerCall{
		{send: "POST /", header: asMultipart, body: form(1000), status: 200},
		{send: "POST /", header: asMultipart, body: form(1001), status: 413},
	})
}

func TestContextBoundsTheSearchForARefusedField(t *testing.T) {
	type nest struct {
		In *nest
		At time.Time
	}
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error { return c.BindJSON(new(nest)) })
	const refused = `{"At":"never"}`
	nested := func(depth int) string { return strings.Repeat(`{"In":`, depth) + refused + strings.Repeat("}", depth) }
	padded := func(size int) string { return refused + strings.Repeat(" ", size-len(refused)) }
	checkCalls(t, r, []routerCall{
		{send: "POST /?deep", header: asJSON, body: nested(7), status: 400, mentions: "In.In.In.In.In.In.In.At"},
		{send: "POST /?deeper", header: asJSON, body: nested(8), status: 400, mentions: `"In.In.In.In.In.In.In.In"`},
		{send: "POST /?large", header: asJSON, body: padded(64 << 10), status: 400, mentions: "At"},
		{send: "POST /?larger", header: asJSON, body: padded(64<<10 + 1), status: 400, mentions: "not JSON of the expected form"},
	})
}
