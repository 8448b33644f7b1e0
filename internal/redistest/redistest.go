// Package redistest runs a real redis-server for a test.
package redistest

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A Server listens on 127.0.0.1 until its test ends. It saves nothing unless it is sent
// a SAVE, which a restart then loads.
type Server struct {
	t         testing.TB
	path, dir string
	port      int
	cmd       *exec.Cmd // nil while it is down
}

// Start returns a running server. Where there is no redis-server it skips the test, or
// fails it if the variable CI is set.
func Start(t testing.TB) *Server {
	t.Helper()
	path, err := exec.LookPath("redis-server")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("redis-server is not installed")
	}
	s := &Server{t: t, path: path, dir: t.TempDir()}
	t.Cleanup(s.Kill)
	for range 10 {
		// Systems do not hand these ports out, so none is taken while the server is down.
		s.port = 20_000 + rand.IntN(10_000)
		if err = s.start(); err == nil {
			return s
		}
	}
	t.Fatal(err)
	return nil
}

func (s *Server) start() error {
	cmd := exec.Command(s.path, "--bind", "127.0.0.1", "--port", strconv.Itoa(s.port), "--save", "", "--appendonly", "no", "--dir", s.dir)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	s.cmd = cmd
	defer time.AfterFunc(15*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	var log strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, out) }() // it ends with the server
			return nil
		}
		log.WriteString(lines.Text() + "\n")
	}
	s.Kill()
	return fmt.Errorf("redis-server did not start:\n%s", &log)
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + strconv.Itoa(s.port) }

// URL returns the server's address as a URL.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Kill ends the server without warning, and waits for that.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // it may have ended already
		_ = s.cmd.Wait()         // which reports the kill
		s.cmd = nil
	}
}

// Restart starts a server that has been killed, on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	if err := s.start(); err != nil {
		s.t.Fatal(err)
	}
}
