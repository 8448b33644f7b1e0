//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// Servers in C and C++, which are here for scale.
const (
	nginxName   = "nginx"
	nghttpdName = "nghttpd"
	h2oName     = "h2o"
)

// foreignArgs maps the name of another's program to a function that sets it up and returns its arguments.
var foreignArgs = map[string]func(s spec, host, port string) ([]string, error){
	nginxName: nginxArgs, nghttpdName: nghttpdArgs, h2oName: h2oArgs,
}

// foreign reports whether the child is another's program, which does not obey its input.
func (s spec) foreign() bool { return foreignArgs[s.Name] != nil }

func (s spec) foreignCommand() ([]string, error) {
	program, err := findServer(s.Name)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(s.Addr)
	if err != nil {
		return nil, err
	}
	args, err := foreignArgs[s.Name](s, host, port)
	return append([]string{program}, args...), err
}

// writeReplies lays out the app's fixed replies as files, for servers that have no handlers.
func writeReplies(s spec) (root string, err error) {
	root = filepath.Join(s.dir, "htdocs")
	return root, errors.Join(
		os.MkdirAll(root, 0o700),
		os.WriteFile(root+app.PlainPath, []byte(app.Hello), 0o600),
		writeZeros(root+app.DownloadPath, s.Transfer),
	)
}

func nghttpdArgs(s spec, host, port string) ([]string, error) {
	root, err := writeReplies(s)
	args := []string{"--address", host, "--htdocs", root, port}
	if s.Cert == "" {
		return append(args, "--no-tls"), err
	}
	return append(args, s.Key, s.Cert), err
}

// h2oConfig has one thread. It names the user so that root stays root, and can read its files.
const h2oConfig = `user: %s
num-threads: 1
max-connections: 4096
file.etag: OFF
file.mime.setdefaulttype: %q
listen:
  host: %s
  port: %s
%s
hosts:
  default:
    paths:
      /:
        file.dir: %q
`

// h2oTLS keeps the key in the one process whose CPU time is counted, and asks no one about the certificate.
const h2oTLS = `  ssl:
    certificate-file: %q
    key-file: %q
    neverbleed: OFF
    ocsp-update-interval: 0`

func h2oArgs(s spec, host, port string) ([]string, error) {
	root, err := writeReplies(s)
	if err != nil {
		return nil, err
	}
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	var tls string
	if s.Cert != "" {
		tls = fmt.Sprintf(h2oTLS, s.Cert, s.Key)
	}
	file := filepath.Join(s.dir, "h2o.conf")
	return []string{"--conf", file}, os.WriteFile(file, fmt.Appendf(nil, h2oConfig, me.Username, app.TextType, host, port, tls, root), 0o600)
}
