//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// nginxConfig has one process, so that its CPU time is all of nginx's.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 4096; }
http {
	access_log off;
	client_body_temp_path tmp;
	proxy_temp_path tmp;
	fastcgi_temp_path tmp;
	uwsgi_temp_path tmp;
	scgi_temp_path tmp;
	keepalive_requests 1000000000;
	%s
}
`

// nginxFiles keeps files open, as the other file servers do.
const nginxFiles = `sendfile on;
	tcp_nopush on;
	open_file_cache max=1000;
	server {
		listen %s;
		root %q;
		default_type %s;
	}`

// nginxGateway, like the other gateways, keeps connections open on both sides and says whom it forwards for.
const nginxGateway = `upstream app {
		server %s;
		keepalive 1024;
		keepalive_requests 1000000000;
	}
	server {
		listen %s;
		location / {
			proxy_pass http://app;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header X-Forwarded-For $remote_addr;
			proxy_set_header X-Forwarded-Host $http_host;
			proxy_set_header X-Forwarded-Proto $scheme;
		}
	}`

func nginxArgs(s spec, _, _ string) ([]string, error) {
	role := fmt.Sprintf(nginxGateway, s.Backend, s.Addr)
	if s.Kind == app.Files {
		role = fmt.Sprintf(nginxFiles, s.Addr, s.Root, app.BlobType)
	}
	file := filepath.Join(s.dir, "nginx.conf")
	return []string{"-p", s.dir, "-e", "stderr", "-c", file}, os.WriteFile(file, fmt.Appendf(nil, nginxConfig, role), 0o600)
}
