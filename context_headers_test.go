package ramjet_test

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestHostnameHasNoPortOrBrackets(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error { return c.String(http.StatusOK, c.Hostname()) })
	var calls []st.Call
	for host, want := range map[string]string{
		"[::1]": "::1", "[::1]:8080": "::1", "app.test": "app.test", "app.test:80": "app.test", "app.test:": "app.test", "192.0.2.1:1": "192.0.2.1",
	} {
		calls = append(calls, st.Call{Send: "GET /", Header: []string{"Host: " + host}, Status: 200, Want: want})
	}
	st.CheckEverywhere(t, r, calls...)
}

func TestAttachmentNamesAnyFile(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		c.Attachment(c.Query("name"))
		return c.String(http.StatusOK, "content")
	})
	var calls []st.Call
	for name, want := range map[string]string{
		"":              `attachment`,
		"a b;c.txt":     `attachment; filename="a b;c.txt"`,
		`a"b\ü.txt`:     `attachment; filename="a_b__.txt"; filename*=UTF-8''a%22b%5C%C3%BC.txt`,
		"50% +'*'.txt":  `attachment; filename="50_ +'*'.txt"; filename*=UTF-8''50%25%20%2B%27%2A%27.txt`,
		"a\r\nX-Set: 1": `attachment; filename="a__X-Set: 1"; filename*=UTF-8''a%0D%0AX-Set%3A%201`,
		"\xff.txt":      `attachment; filename="_.txt"`,
	} {
		if _, params, err := mime.ParseMediaType(want); err != nil || params["filename"] != strings.ToValidUTF8(name, "_") {
			t.Errorf("%s reads as %q, %v; want %q", want, params, err, name)
		}
		calls = append(calls, st.Call{Send: "GET /?name=" + url.QueryEscape(name), WantHeader: []string{"Content-Disposition: " + want}})
	}
	st.CheckEverywhere(t, r, calls...)
}

func TestHeaderValuesGivesEachLine(t *testing.T) {
	r := ramjet.NewRouter()
	r.POST("/", func(c *ramjet.Context) error {
		values := c.HeaderValues(c.Query("name"))
		text := fmt.Sprintf("%q %t", values, values == nil)
		if clear(values); values != nil && c.Header(c.Query("name")) == "" {
			text = "the request's own values were handed out"
		}
		return c.String(http.StatusOK, text)
	})
	header := []string{"X-List: a, b", "X-Other: z", "x-list: ", "X-LIST: c"}
	checkCalls(t, r, []routerCall{
		{send: "POST /?name=x-list", header: header, want: `["a, b" "" "c"] false`},
		{send: "POST /?name=X-Missing", header: header, want: `[] true`},
		{send: "POST /?name=host", want: `["app.test"] false`},
		{send: "POST http://other.test/?name=Host", want: `["other.test"] false`},
		{send: "POST /?name=Transfer-Encoding", body: "x", chunked: true, h1Only: true, want: `["chunked"] false`},
	})
}
