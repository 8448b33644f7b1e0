package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/files"
	"github.com/ramjet/ramjet/middleware"
)

var serveCommand = command{
	name:     "serve",
	operands: "[DIR]",
	summary:  "serve the files in a folder",
	details: `Serves the files in DIR, by default the current folder. A folder's URL gives
its index.html. Names that begin with a dot are hidden, and symbolic links are
followed only when they are relative and stay within DIR. Each request is logged
to standard error.

HTTP/1.1 and HTTP/2 share the port, with or without TLS.

SIGINT or SIGTERM lets open requests finish; a second signal stops at once.`,
	setup: func(flags *flag.FlagSet) func([]string) error {
		var s serveFlags
		s.listen.declare(flags)
		flags.BoolVar(&s.files.List, "list", false, "list a folder that has no index.html")
		flags.BoolVar(&s.files.SPA, "spa", false, "give index.html for a path that names nothing, for a single-page app")
		flags.BoolVar(&s.files.Precompressed, "compress", false, "compress text, or send NAME.br, NAME.zst or NAME.gz where there is one")
		flags.BoolVar(&s.quiet, "quiet", false, "do not log requests")
		return s.run
	},
}

type serveFlags struct {
	listen listenFlags
	files  files.Options
	quiet  bool
}

func (s *serveFlags) run(operands []string) error {
	dir := "."
	switch len(operands) {
	case 0:
	case 1:
		dir = operands[0]
	default:
		return usageError(fmt.Sprintf("serve takes one folder, not %d", len(operands)))
	}
	_, noIndex := os.Stat(filepath.Join(dir, "index.html"))
	if info, err := os.Stat(dir); err == nil && info.IsDir() && s.files.SPA && noIndex != nil {
		return fmt.Errorf("--spa needs an index.html in %s", dir)
	}
	folder, err := files.Dir(dir, &s.files)
	if err != nil {
		return fmt.Errorf("cannot serve %s: %w", dir, rootCause(err))
	}
	defer folder.Close()

	if noIndex != nil && !s.files.List {
		dir += " (which has no index.html, so ask for files by name, or add --list)"
	}
	router := ramjet.NewRouter()
	if !s.quiet {
		router.Use(middleware.AccessLog(slog.New(slog.NewTextHandler(stderr, nil))))
	}
	if s.files.Precompressed {
		router.Use(middleware.Compress(middleware.CompressOptions{}))
	}
	router.GET("/{path...}", folder.Serve)
	return s.listen.serve(dir, router)
}
