//go:build linux

package main

import (
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// nghttpd is nghttp2's file server, in C++, which is here for scale.
const nghttpdName = "nghttpd"

// nghttpdCommand lays out the app's fixed replies as files, and returns the
// command line that serves them.
func nghttpdCommand(s spec) ([]string, error) {
	program, err := findServer(nghttpdName)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(s.Addr)
	if err != nil {
		return nil, err
	}
	root := filepath.Join(s.dir, "htdocs")
	err = errors.Join(
		os.MkdirAll(root, 0o700),
		os.WriteFile(root+app.PlainPath, []byte(app.Hello), 0o600),
		writeZeros(root+app.DownloadPath, s.Transfer),
	)
	command := []string{program, "--address", host, "--htdocs", root, port}
	if s.Cert == "" {
		return append(command, "--no-tls"), err
	}
	return append(command, s.Key, s.Cert), err
}
