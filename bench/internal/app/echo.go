package app

import (
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/ramjet/ramjet/bench/internal/backend"
)

func newEcho(cfg Config) http.Handler {
	pool := backend.NewPool(cfg.Backend)
	text := []byte(Hello)
	hello := func(c echo.Context, err error) error {
		if err != nil {
			return err
		}
		return c.Blob(http.StatusOK, TextType, text) // String spells the charset otherwise
	}

	e := echo.New()
	e.GET(PlainPath, func(c echo.Context) error { return hello(c, nil) })
	e.GET(JSONPath, func(c echo.Context) error { return c.JSON(http.StatusOK, message{Hello}) })
	e.GET("/users/:user/posts/:post", func(c echo.Context) error {
		if !paramsOK(c.Param("user"), c.Param("post"), c.Request().Header.Get("Accept-Language")) {
			return echo.ErrBadRequest
		}
		return hello(c, nil)
	})
	e.GET(WaitPath, func(c echo.Context) error {
		time.Sleep(wait)
		return hello(c, nil)
	})
	e.GET(BackendPath, func(c echo.Context) error { return hello(c, pool.Call()) })
	e.POST(UploadPath, func(c echo.Context) error { return hello(c, consume(c.Request().Body, cfg.Transfer)) })
	e.GET(DownloadPath, func(c echo.Context) error {
		c.Response().Header().Set("Content-Length", strconv.FormatInt(cfg.Transfer, 10))
		return c.Stream(http.StatusOK, BlobType, Zeros(cfg.Transfer))
	})
	return e
}
