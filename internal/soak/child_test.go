//go:build unix

package soak

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

const childVariable = "RAMJET_SOAK_CHILD"

// A spec tells a child process how to serve.
type spec struct {
	Impl      st.Impl
	ReusePort string // an address to share; if empty, descriptor 3 is the listener
}

func TestMain(m *testing.M) {
	text, ok := os.LookupEnv(childVariable)
	if !ok {
		os.Exit(m.Run())
	}
	var s spec
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		log.Fatal(err)
	}
	if err := s.serve(); err != nil {
		log.Fatal(err)
	}
}

// A status is what a child says of itself.
type status struct {
	usage
	ramjet.Stats
}

// serve answers each line of input with a status, and shuts down when the input ends.
func (s spec) serve() error {
	server := &ramjet.Server{
		Handler: newRouter(log.Fatalf), Engine: engineOf(s.Impl), Protocols: allProtocols(),
		Addr: s.ReusePort, ReusePort: s.ReusePort != "", ReadHeaderTimeout: 10 * time.Minute,
	}
	serve := server.ListenAndServe
	if !server.ReusePort {
		ln, err := net.FileListener(os.NewFile(3, "listener"))
		if err != nil {
			return err
		}
		serve = func() error { return server.Serve(ln) }
	}
	go func() {
		if err := serve(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		if err := json.NewEncoder(os.Stdout).Encode(status{measure(), server.Stats()}); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return server.Shutdown(ctx)
}

// A child is a server in a process of its own.
type child struct {
	t   testing.TB
	cmd *exec.Cmd
	in  io.WriteCloser
	out *json.Decoder
	log st.Log
}

func startChild(t testing.TB, s spec, inherited ...*os.File) *child {
	t.Helper()
	text, _ := json.Marshal(s) // it is only strings
	c := &child{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0])}
	c.cmd.Env = append(os.Environ(), childVariable+"="+string(text), "GORACE=atexit_sleep_ms=0")
	c.cmd.ExtraFiles, c.cmd.Stderr = inherited, &c.log
	in, inErr := c.cmd.StdinPipe()
	out, outErr := c.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, c.cmd.Start()); err != nil {
		t.Fatal(err)
	}
	c.in, c.out = in, json.NewDecoder(out)
	t.Cleanup(func() { _ = c.cmd.Wait() }) // the context has killed it, unless stop came first
	return c
}

func (c *child) status() (s status) {
	c.t.Helper()
	_, _ = fmt.Fprintln(c.in) // if it has died, so does the reading
	if err := c.out.Decode(&s); err != nil {
		c.t.Fatalf("asking the child: %v\n%s", err, &c.log)
	}
	return s
}

// stop returns when the child has shut down and exited.
func (c *child) stop() {
	c.t.Helper()
	_ = c.in.Close() // Wait reports what matters
	if err := c.cmd.Wait(); err != nil {
		c.t.Errorf("the child: %v\n%s", err, &c.log)
	}
}

// inheritable returns a listening socket for children, and its address.
func inheritable(t testing.TB) (*os.File, string) {
	t.Helper()
	ln := st.Listen(t)
	file, err := ln.(*net.TCPListener).File()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file, ln.Addr().String()
}
