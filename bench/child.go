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
	"github.com/ramjet/ramjet/bench/internal/canned"
	"github.com/ramjet/ramjet/bench/internal/drive"
)

// The harness starts its own executable as "bench child SPEC" to get a server,
// so every server is built by the same compiler with the same flags.
const (
	childCommand = "child"
	backendName  = "backend"
	cannedName   = "canned"
)

// A spec tells a child what to be: one of app.Servers, the backend, the canned
// server, another's program, a client or a load generator.
type spec struct {
	Name string
	app.Config

	// With Caller, Name is one of caller.Clients.
	Caller  *caller.Config
	Profile string

	Drive *drive.Config
	Reply canned.Reply

	dir string // for the files of others' programs
}

// command returns the command line that starts the child.
func (s spec) command() ([]string, error) {
	if s.foreign() {
		return s.foreignCommand()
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
	if s.Drive != nil {
		r, err := drive.Run(*s.Drive)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(r)
	}
	serve := app.Servers[s.Kind][s.Name]
	switch s.Name {
	case backendName:
		serve = func(cfg app.Config) error { return backend.Serve(cfg.Addr) }
	case cannedName:
		serve = func(cfg app.Config) error { return canned.Serve(cfg.Addr, cfg.HTTP2, s.Reply) }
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
