//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// A memoryScenario takes one figure, in bytes, from a fresh server. Memory
// hardly depends on the machine's speed, so there are no rounds.
type memoryScenario struct {
	name, about string
	measure     func(*harness, context.Context, *process) (int64, error)
	servers     []string // unless others are chosen
	stream      bool
	target      int64 // the most for ramjet
}

const idleConnections = 10_000

var memoryScenarios = []memoryScenario{
	{
		name: "idle", about: "resident bytes per idle connection, at 10,000", measure: (*harness).idle,
		servers: []string{"ramjet", "fasthttp", "fasthttp-lowmem", "nethttp"}, target: 2 << 10,
	},
	{
		name: "upload", about: "peak resident memory during a 1 GiB upload", measure: (*harness).upload,
		servers: []string{"ramjet", "fasthttp", "nethttp"}, stream: true, target: 100 << 20,
	},
	{
		name: "download", about: "peak resident memory during a 1 GiB download", measure: (*harness).download,
		servers: []string{"ramjet", "fasthttp", "nethttp"}, target: 100 << 20,
	},
}

// measureMemory returns a row for each server.
func (h *harness) measureMemory(ctx context.Context, sc memoryScenario) ([][]string, error) {
	servers := h.servers
	if servers == nil {
		servers = sc.servers
	}
	var rows [][]string
	for _, name := range servers {
		if name == nghttpdName {
			continue // it has no HTTP/1.1
		}
		p, err := start(ctx, h.serverCPU, spec{Name: name, Config: app.Config{Stream: sc.stream, Transfer: hugeTransfer}})
		if err != nil {
			return nil, err
		}
		bytes, err := sc.measure(h, ctx, p)
		if err := errors.Join(err, p.stop()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		var target string
		if name == "ramjet" {
			target = verdict(size(sc.target), bytes <= sc.target)
		}
		rows = append(rows, []string{sc.name, name, size(bytes), target})
	}
	return rows, nil
}

// idle returns how much the resident set grows for each connection that has
// made one request and stays open. No collection is forced, as none would be in
// production; the kernel's memory for the sockets is not part of the figure.
func (h *harness) idle(ctx context.Context, p *process) (int64, error) {
	if err := h.check(ctx, p, plainGET); err != nil {
		return 0, err
	}
	before, err := p.memory("VmRSS")
	if err != nil {
		return 0, err
	}
	conns := make([]net.Conn, 0, idleConnections)
	defer func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}()
	in := bufio.NewReader(nil)
	for i := range idleConnections {
		conn, err := net.DialTimeout("tcp", p.Addr, 10*time.Second)
		if err == nil {
			conns = append(conns, conn)
			err = exchange(conn, in)
		}
		if err != nil {
			return 0, fmt.Errorf("connection %d: %w", i+1, err)
		}
	}
	time.Sleep(time.Second) // for a collection in progress to finish
	after, err := p.memory("VmRSS")
	if err != nil {
		return 0, err
	}
	// A server that had dropped its connections would look frugal.
	for i, conn := range conns {
		if err := exchange(conn, in); err != nil {
			return 0, fmt.Errorf("connection %d, after idling: %w", i+1, err)
		}
	}
	return (after - before) / idleConnections, nil
}

// exchange makes one checked request on conn, with in as its buffer.
func exchange(conn net.Conn, in *bufio.Reader) error {
	if err := conn.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", plainGET.path, conn.RemoteAddr()); err != nil {
		return err
	}
	in.Reset(conn)
	resp, err := http.ReadResponse(in, nil)
	if err != nil {
		return err
	}
	return plainGET.verify(resp)
}

const hugeTransfer = 1 << 30

// upload returns the server's peak resident set. The handler counts the bytes.
func (h *harness) upload(ctx context.Context, p *process) (int64, error) {
	return h.peakDuring(ctx, p, uploadOf(hugeTransfer))
}

// download returns the server's peak resident set.
func (h *harness) download(ctx context.Context, p *process) (int64, error) {
	return h.peakDuring(ctx, p, downloadOf(hugeTransfer))
}

func (h *harness) peakDuring(ctx context.Context, p *process, r request) (int64, error) {
	if err := h.check(ctx, p, r); err != nil {
		return 0, err
	}
	return p.memory("VmHWM")
}
