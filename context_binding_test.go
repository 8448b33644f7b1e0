package ramjet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
)

var (
	asJSON      = []string{"Content-Type: application/json"}
	asForm      = []string{"Content-Type: application/x-www-form-urlencoded"}
	asMultipart = []string{"Content-Type: multipart/form-data; boundary=B"}
)

const (
	titlePart = "--B\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nreport\r\n"
	filePart  = "--B\r\nContent-Disposition: form-data; name=\"doc\"; filename=\"a.txt\"\r\n\r\n"
	lastPart  = "\r\n--B--\r\n"
)

func TestContextBindsJSON(t *testing.T) {
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error {
		var v struct {
			Name string `json:"name"`
			Home struct {
				Zip int `json:"zip"`
			} `json:"home"`
		}
		err := c.BindJSON(&v)
		if err == nil {
			return c.String(http.StatusOK, fmt.Sprint(v))
		}
		if _, ok := errors.AsType[*ramjet.Error](err); !ok {
			t.Errorf("BindJSON returned a %T", err)
		}
		return err
	}, limitFromQuery)

	const good, bound = `{"name":"ann","home":{"zip":7},"unknown":1}`, "{ann {7}}"
	typed := func(contentType string) []string { return []string{"Content-Type: " + contentType} }
	checkCalls(t, r, []routerCall{
		{send: "POST /", header: asJSON, body: good, status: 200, want: bound},
		{send: "POST /?chunked", header: asJSON, body: good, chunked: true, status: 200, want: bound},
		{send: "POST /?untyped", body: good, status: 200, want: bound},
		{send: "POST /?spaces", header: asJSON, body: " " + good + "\r\n", status: 200, want: bound},
		{send: "POST /?bom", header: asJSON, body: "\ufeff" + good, status: 200, want: bound},
		{send: "POST /?charset", header: typed("Application/JSON; charset=UTF-8"), body: good, status: 200, want: bound},
		{send: "POST /?suffix", header: typed("application/merge-patch+json"), body: good, status: 200, want: bound},
		{send: "POST /?text", header: typed("text/plain"), body: good, status: 415},
		{send: "POST /?lookalike", header: typed("application/jsonp"), body: good, status: 415},
		{send: "POST /?curl", header: asForm, body: good, status: 415},
		{send: "POST /?field", header: asJSON, body: `{"name":1}`, status: 400, mentions: "name"},
		{send: "POST /?nested", header: asJSON, body: `{"home":{"zip":"x"}}`, status: 400, mentions: "home.zip"},
		{send: "POST /?overflow", header: asJSON, body: `{"home":{"zip":1e99}}`, status: 400, mentions: "home.zip"},
		{send: "POST /?syntax", header: asJSON, body: `{"name":"ann",?}`, status: 400, mentions: "15"},
		{send: "POST /?array", header: asJSON, body: `[]`, status: 400},
		{send: "POST /?unfinished", header: asJSON, body: `{"name":`, status: 400},
		{send: "POST /?empty", header: asJSON, status: 400},
		{send: "POST /?trailing", header: asJSON, body: good + "{}", status: 400},
		{send: "POST /?limit=10", header: asJSON, body: good, status: 413},
	})
}

// taggingCodec shows, in what it produces, that it was used.
type taggingCodec struct{}

func (taggingCodec) Marshal(v any) ([]byte, error) { return json.Marshal([]any{"out", v}) }

func (taggingCodec) Unmarshal(data []byte, v any) error {
	return json.Unmarshal(fmt.Appendf(nil, `["in",%s]`, data), v)
}

func TestContextUsesTheRoutersJSONCodec(t *testing.T) {
	echo := func(c *ramjet.Context) error {
		var v any
		if err := c.BindJSON(&v); err != nil {
			return err
		}
		return c.JSON(http.StatusOK, v)
	}
	r := ramjet.NewRouter()
	r.SetJSONCodec(taggingCodec{})
	r.POST("/", echo)
	r.Group("/group", ramjet.WrapMiddleware(func(h http.Handler) http.Handler { return h })).POST("/bridged", echo)
	checkCalls(t, r, []routerCall{
		{send: "POST /", body: "1", status: 200, want: `["out",["in",1]]`, wantHeader: asJSON},
		{send: "POST /group/bridged", body: "1", status: 200, want: `["out",["in",1]]`},
		{send: "POST /", body: "?", status: 400},
	})

	other := ramjet.NewRouter()
	other.POST("/", echo)
	checkCalls(t, other, []routerCall{{send: "POST /", body: "1", status: 200, want: "1"}})
}

func TestContextParsesForms(t *testing.T) {
	r := ramjet.NewRouter()
	r.Use(limitFromQuery)
	r.POST("/form", func(c *ramjet.Context) error {
		if _, err := c.Form(); err != nil {
			return err
		}
		form, err := c.Form() // parsed once, available again
		return errors.Join(err, c.String(http.StatusOK, fmt.Sprint(form)))
	})
	r.POST("/file/{field}", func(c *ramjet.Context) error {
		h, err := c.FormFile(c.Param("field"))
		if err != nil {
			return err
		}
		f, err := h.Open()
		if err != nil {
			return err
		}
		defer f.Close()
		content, err1 := io.ReadAll(f)
		form, err2 := c.Form()
		return errors.Join(err1, err2, c.String(http.StatusOK, fmt.Sprintf("%s %s %d %.5s", form.Get("title"), h.Filename, len(content), content)))
	})

	small := titlePart + filePart + "hello" + lastPart
	filler := strings.Repeat("x", defaultBodyCap)
	huge := titlePart + filePart + filler + lastPart
	checkCalls(t, r, []routerCall{
		{send: "POST /form?a=query", header: asForm, body: "a=1+2&b=%26&a=3", status: 200, want: "map[a:[1 2 3] b:[&]]"},
		{send: "POST /form?charset", header: []string{"Content-Type: Application/X-WWW-Form-URLEncoded; charset=UTF-8"}, body: "a=1", status: 200, want: "map[a:[1]]"},
		{send: "POST /form?empty", header: asForm, status: 200, want: "map[]"},
		{send: "POST /form?multipart", header: asMultipart, body: small, status: 200, want: "map[title:[report]]"},
		{send: "POST /form?json", header: asJSON, body: "{}", status: 415},
		{send: "POST /form?escape", header: asForm, body: "a=%zz", status: 400},
		{send: "POST /form?unfinished", header: asMultipart, body: titlePart + filePart + "hel", status: 400},
		{send: "POST /form?boundless", header: []string{"Content-Type: multipart/form-data"}, body: small, status: 400},
		{send: "POST /form?limit=3", header: asForm, body: "a=12", status: 413},
		{send: "POST /form?limit=100", header: asMultipart, body: small, chunked: true, status: 413},
		{send: "POST /form?huge", header: asForm, body: "a=" + filler, status: 413},
		{send: "POST /file/doc", header: asMultipart, body: small, status: 200, want: "report a.txt 5 hello"},
		{send: "POST /file/photo", header: asMultipart, body: small, status: 400, mentions: "photo"},
		{send: "POST /file/title", header: asMultipart, body: small, status: 400, mentions: "title"},
		{send: "POST /file/doc?json", header: asJSON, body: "{}", status: 415},
		{send: "POST /file/doc?huge", header: asMultipart, body: huge, chunked: true, status: 413},
		{send: "POST /file/doc?limit=20000000", header: asMultipart, body: huge, status: 200, want: fmt.Sprint("report a.txt ", defaultBodyCap, " xxxxx")},
	})
}

func TestContextStreamsMultipartBodies(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		began := make(chan string, 2)
		r := ramjet.NewRouter()
		r.POST("/", func(c *ramjet.Context) error {
			parts, err := c.MultipartReader()
			if err != nil {
				return err
			}
			var total int64
			for {
				part, err := parts.NextPart()
				if err == io.EOF {
					return c.String(http.StatusOK, fmt.Sprint(total))
				} else if err != nil {
					return err
				}
				began <- part.FormName()
				n, err := io.Copy(io.Discard, part)
				if err != nil {
					return err
				}
				total += n
			}
		})
		p := serve(r)
		p.check(routerCall{send: "POST /", header: asJSON, body: "{}", status: 415})

		// Both parts begin before the file's content is sent, and no default cap applies.
		first, rest := titlePart+filePart+"x", strings.Repeat("x", defaultBodyCap)+lastPart
		p.begin(routerCall{send: "POST /", header: asMultipart}, len(first)+len(rest))
		p.write(first)
		if got := routerAwait(t, began) + " " + routerAwait(t, began); got != "title doc" {
			t.Errorf("got parts %q", got)
		}
		p.write(rest)
		p.end()
		if body, err := io.ReadAll(p.stream().Body); string(body) != fmt.Sprint(len("reportx")+defaultBodyCap) || err != nil {
			t.Errorf("got %q, %v", body, err)
		}
	})
}
