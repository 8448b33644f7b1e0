//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

// startRedis runs a server on a socket of its own, and returns its URL.
func startRedis(t *testing.T) (url string, server *exec.Cmd) {
	path, err := exec.LookPath("redis-server")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("redis-server is needed when CI is set: %v", err)
	} else if err != nil {
		t.Skip("redis-server is not installed")
	}
	dir, err := os.MkdirTemp("", "redis") // the test's own has too long a name for a socket
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "s")
	server = exec.CommandContext(t.Context(), path, "--port", "0", "--unixsocket", socket, "--save", "", "--dir", dir)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test has killed it
	servertest.Eventually(t, "Redis's socket", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return "unix://" + socket, server
}

func TestProxiesShareACacheAndOutliveRedis(t *testing.T) {
	url, server := startRedis(t)
	origin := numbering(t)
	a, b := startProxy(t, "--cache", "--redis", url, origin), startProxy(t, "--cache", "--redis", url, origin+"/")
	stranger := startProxy(t, "--cache", "--redis", url, upstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "another site") }))
	for _, p := range []*proxy{a, b, stranger} { // as behind one balancer
		p.client.Transport = oneHost{p.client.Transport}
	}
	a.expect(t, "GET /", 200, "1")
	b.expect(t, "GET /", 200, "1")
	stranger.expect(t, "GET /", 200, "another site")

	must(t, server.Process.Kill())
	_ = server.Wait() // it was killed
	b.expect(t, "GET /", 200, "2")
	b.log.Await(t, "redis: the server has failed")
}

type oneHost struct{ next http.RoundTripper }

func (o oneHost) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Host = "shop.test"
	return o.next.RoundTrip(req)
}

func TestProxiesShareARateLimit(t *testing.T) {
	url, _ := startRedis(t)
	args := []string{"--rate", "0.001", "--redis", url, numbering(t)}
	startProxy(t, args...).expect(t, "GET /", 200, "1")
	startProxy(t, args...).expect(t, "GET /", 429, "Too Many Requests\n")
}
