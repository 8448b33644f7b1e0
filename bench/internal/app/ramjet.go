package app

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/bench/internal/backend"
)

func serveRamjet(cfg Config) error {
	return listenAndServe(cfg, &ramjet.Server{Addr: cfg.Addr, Protocols: cfg.protocols(), Handler: newRouter(cfg)})
}

func serveRamjetPortable(cfg Config) error {
	return listenAndServe(cfg, &ramjet.Server{Addr: cfg.Addr, Protocols: cfg.protocols(), Handler: newRouter(cfg), Engine: ramjet.EnginePortable})
}

func serveGinOnRamjet(cfg Config) error {
	return listenAndServe(cfg, &ramjet.Server{Addr: cfg.Addr, Protocols: cfg.protocols(), Handler: newGin(cfg)})
}

func newRouter(cfg Config) *ramjet.Router {
	pool := backend.NewPool(cfg.Backend)
	hello := func(c *ramjet.Context) error { return c.String(http.StatusOK, Hello) }

	r := ramjet.NewRouter()
	r.GET(PlainPath, hello)
	r.GET(HeadersPath, func(c *ramjet.Context) error {
		for _, f := range Headers {
			c.AddHeader(f[0], c.Header(f[0]))
		}
		return hello(c)
	})
	r.GET(FreshPath, func(c *ramjet.Context) error {
		c.SetHeader("Cache-Control", "max-age=3600")
		return hello(c)
	})
	r.GET(JSONPath, func(c *ramjet.Context) error {
		return c.JSON(http.StatusOK, message{Hello})
	})
	r.GET(paramsPattern, func(c *ramjet.Context) error {
		if !paramsOK(c.Param("user"), c.Param("post"), c.Header("Accept-Language")) {
			return &ramjet.Error{Status: http.StatusBadRequest}
		}
		return hello(c)
	})
	r.GET(WaitPath, func(c *ramjet.Context) error {
		time.Sleep(wait)
		return hello(c)
	})
	r.GET(BackendPath, func(c *ramjet.Context) error {
		if err := pool.Call(); err != nil {
			return err
		}
		return hello(c)
	})
	r.POST(UploadPath, func(c *ramjet.Context) error {
		if err := consume(c.Body(), cfg.Transfer); err != nil {
			return err
		}
		return hello(c)
	})
	r.GET(DownloadPath, func(c *ramjet.Context) error {
		c.SetHeader("Content-Type", BlobType)
		c.SetHeader("Content-Length", strconv.FormatInt(cfg.Transfer, 10))
		_, err := io.Copy(c, Zeros(cfg.Transfer))
		return err
	})
	return r
}
