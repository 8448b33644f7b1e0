//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime/pprof"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/bench/internal/backend"
	"github.com/ramjet/ramjet/bench/internal/caller"
)

// The harness starts its own executable as "bench child SPEC" to get a server,
// so every server is built by the same compiler with the same flags.
const (
	childCommand = "child"
	backendName  = "backend"
)

// A spec tells a child what to be: one of app.Servers or app.Gateways, the backend,
// nghttpd or nginx.
type spec struct {
	Name string
	app.Config

	// With Caller, Name is one of caller.Clients.
	Caller  *caller.Config
	Profile string

	dir string // for the files of nghttpd and nginx
}

// foreign reports whether the child is another's program, which does not obey its input.
func (s spec) foreign() bool { return s.Name == nghttpdName || s.Name == nginxName }

// command returns the command line that starts the child.
func (s spec) command() ([]string, error) {
	switch s.Name {
	case nghttpdName:
		return nghttpdCommand(s)
	case nginxName:
		return nginxCommand(s)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	arg, err := json.Marshal(s)
	return []string{self, childCommand, string(arg)}, err
}

// runChild serves until standard input closes. That also happens when the
// harness is killed, so no child outlives it.
func runChild(arg string) error {
	var s spec
	if err := json.Unmarshal([]byte(arg), &s); err != nil {
		return err
	}
	if s.Caller != nil {
		return runCaller(s)
	}
	serve := app.Servers[s.Name]
	if gateway := app.Gateways[s.Name]; gateway != nil {
		serve = gateway
	} else if s.Name == backendName {
		serve = func(cfg app.Config) error { return backend.Serve(cfg.Addr) }
	}
	if serve == nil {
		return fmt.Errorf("unknown server %q", s.Name)
	}
	done := make(chan error, 2)
	go func() { done <- serve(s.Config) }()
	go func() { done <- obeyStdin() }()
	return <-done
}

// obeyStdin returns at the end of standard input. A line before that names a
// file for a CPU profile from then on, which leaves start-up and warm-up out.
func obeyStdin() error {
	in := bufio.NewScanner(os.Stdin)
	if !in.Scan() {
		return in.Err()
	}
	stop, err := startProfile(in.Text())
	if err != nil {
		return err
	}
	in.Scan()
	return stop()
}

func startProfile(file string) (stop func() error, err error) {
	f, err := os.Create(file)
	if err != nil {
		return nil, err
	}
	return func() error { pprof.StopCPUProfile(); return f.Close() }, pprof.StartCPUProfile(f)
}
