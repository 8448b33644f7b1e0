//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ramjet/ramjet/bench/internal/drive"
)

// A driver runs one of package drive's generators against a server.
type driver struct {
	server *process
	cpu    string
}

func (dr driver) generate(ctx context.Context, _ string, l load, d time.Duration) (result, error) {
	p := dr.server
	return runToEnd(ctx, dr.cpu, d, spec{Name: string(l.driver), Drive: &drive.Config{
		Kind: l.driver, Addr: p.Addr, Cert: p.Cert, PID: p.cmd.Process.Pid, Duration: d,
		Conns: l.conns, Streams: l.streams, Size: l.size, Rate: l.rate, Path: l.path, Headers: l.headers, Body: l.body,
	}})
}

// runToEnd runs a child that works for about d and then prints its result.
func runToEnd(ctx context.Context, cpu string, d time.Duration, s spec) (r result, err error) {
	command, err := s.command()
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, d+time.Minute)
	defer cancel()
	var complaint bytes.Buffer
	cmd := pinned(ctx, cpu, command)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return r, fmt.Errorf("%w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	err = json.Unmarshal(out, &r)
	return r, err
}
