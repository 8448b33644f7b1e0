package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"

	"github.com/ramjet/ramjet"
)

var serveCommand = command{
	name:     "serve",
	operands: "[DIR]",
	summary:  "serve the files in a folder",
	details: `Serves the files in DIR, by default the current folder. A folder's URL gives
its index.html, never a listing. Names that begin with a dot are hidden, and
symbolic links are followed only when they are relative and stay within DIR.

HTTP/1.1 and HTTP/2 share the port, with or without TLS.

SIGINT or SIGTERM lets open requests finish; a second signal stops at once.`,
	setup: func(flags *flag.FlagSet) func([]string) error {
		var s serveFlags
		s.listen.declare(flags)
		return s.run
	},
}

type serveFlags struct {
	listen listenFlags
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
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("cannot serve %s: %w", dir, rootCause(err))
	}
	defer root.Close()

	if _, err := root.Stat("index.html"); err != nil {
		dir += " (which has no index.html, so ask for files by name)"
	}
	router := ramjet.NewRouter()
	router.GET("/{path...}", ramjet.Wrap(http.FileServer(publicFiles{root})))
	return s.listen.serve(dir, router)
}
