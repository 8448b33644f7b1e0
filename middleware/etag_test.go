package middleware_test

import (
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

func TestETagAnswersAClientThatHasTheContent(t *testing.T) {
	r := routerWith(middleware.ETag())
	r.GET("/{text}", func(c *ramjet.Context) error { return c.String(http.StatusOK, c.Param("text")) })
	r.POST("/a", text("a"))
	r.GET("/own", func(c *ramjet.Context) error {
		c.SetHeader("ETag", `W/"v,1"`)
		c.SetHeader("Cache-Control", "max-age=5")
		if _, err := io.WriteString(c, "a"); err != nil {
			return err
		}
		return c.Flush()
	})
	r.GET("/secret", func(c *ramjet.Context) error {
		c.SetHeader("Cache-Control", "no-store")
		return c.String(http.StatusOK, "a")
	})
	r.GET("/gone", func(c *ramjet.Context) error { return c.String(http.StatusGone, "a") })
	r.GET("/size/{n}", func(c *ramjet.Context) error {
		n, _ := strconv.Atoi(c.Param("n"))
		_, err := c.Write(make([]byte, n))
		return err
	})
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		tag := c.Do(st.Call{Send: "GET /a", Status: 200, Want: "a"}).Header.Get("Etag")
		has, untagged := lines("If-None-Match: "+tag), lines("Etag: ")
		c.Check(
			st.Call{Send: "GET /a", Header: has, Status: 304, WantHeader: lines("Etag: "+tag, "Content-Type: ", "Content-Length: ")},
			st.Call{Send: "HEAD /a", Header: has, Status: 304},
			st.Call{Send: "GET /a", Header: lines(`If-None-Match: "x"`, `If-None-Match: "y", W/`+tag), Status: 304},
			st.Call{Send: "GET /a", Header: lines("If-None-Match: *"), Status: 304},
			st.Call{Send: "GET /b", Header: has, Status: 200, Want: "b"},
			st.Call{Send: "POST /a", Header: has, Status: 200, WantHeader: untagged},
			st.Call{Send: "GET /gone", Header: lines("If-None-Match: *"), Status: 410, WantHeader: untagged},
			st.Call{Send: "GET /secret", Header: has, Status: 200, WantHeader: untagged},
			st.Call{Send: "GET /own", Header: has, Status: 200, Want: "a", WantHeader: lines(`Etag: W/"v,1"`)},
			st.Call{Send: "GET /own", Header: lines(`If-None-Match: "v,1"`), Status: 304, WantHeader: lines("Cache-Control: max-age=5")},
			st.Call{Send: "GET /size/1048577", Status: 200, WantHeader: untagged},
		)
		if res := c.Do(st.Call{Send: "HEAD /size/1048576", Status: 200}); res.Header.Get("Etag") == "" {
			t.Error("1 MiB got no ETag")
		}
	})
}
