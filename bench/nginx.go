//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

const nginxName = "nginx"

// nginxConfig has one process, so that its CPU time is all of nginx's. Like the other
// gateways it keeps connections open on both sides, and says whom it forwards for.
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
	upstream app {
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
	}
}
`

// nginxCommand returns the command line that runs nginx as a gateway to s.Backend.
func nginxCommand(s spec) ([]string, error) {
	program, err := findServer(nginxName)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(s.dir, "nginx.conf")
	err = os.WriteFile(file, fmt.Appendf(nil, nginxConfig, s.Backend, s.Addr), 0o600)
	return []string{program, "-p", s.dir, "-e", "stderr", "-c", file}, err
}
