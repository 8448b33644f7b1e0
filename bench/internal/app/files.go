package app

import (
	"github.com/valyala/fasthttp"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/files"
)

// fileServers serve Config.Root, with ranges and ETags.
var fileServers = map[string]func(Config) error{
	"ramjet": func(cfg Config) error {
		root, err := files.Dir(cfg.Root, nil)
		if err != nil {
			return err
		}
		r := ramjet.NewRouter()
		r.GET("/{path...}", root.Serve)
		return listenAndServe(cfg, &ramjet.Server{Addr: cfg.Addr, Handler: r})
	},
	"fasthttp": func(cfg Config) error {
		root := &fasthttp.FS{Root: cfg.Root, AcceptByteRange: true, GenerateETag: true}
		return (&fasthttp.Server{Handler: root.NewRequestHandler(), NoDefaultServerHeader: true}).ListenAndServe(cfg.Addr)
	},
}
