package app

import (
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/ramjet/ramjet/bench/internal/backend"
)

// newGin returns the Gin app, which does not know what server it runs on.
// It has no logger, whose output would cost more than the server does.
func newGin(cfg Config) http.Handler {
	pool := backend.NewPool(cfg.Backend)
	hello := func(c *gin.Context, err error) {
		if err != nil {
			c.String(http.StatusInternalServerError, "%v", err)
			return
		}
		c.String(http.StatusOK, Hello)
	}

	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	r.GET(PlainPath, func(c *gin.Context) { hello(c, nil) })
	r.GET(JSONPath, func(c *gin.Context) { c.JSON(http.StatusOK, message{Hello}) })
	r.GET("/users/:user/posts/:post", func(c *gin.Context) {
		if !paramsOK(c.Param("user"), c.Param("post"), c.GetHeader("Accept-Language")) {
			c.Status(http.StatusBadRequest)
			return
		}
		hello(c, nil)
	})
	r.GET(WaitPath, func(c *gin.Context) {
		time.Sleep(wait)
		hello(c, nil)
	})
	r.GET(BackendPath, func(c *gin.Context) { hello(c, pool.Call()) })
	r.POST(UploadPath, func(c *gin.Context) { hello(c, consume(c.Request.Body, cfg.Transfer)) })
	r.GET(DownloadPath, func(c *gin.Context) {
		c.DataFromReader(http.StatusOK, cfg.Transfer, BlobType, Zeros(cfg.Transfer), nil)
	})
	return r
}
