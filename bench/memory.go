//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/bench/internal/drive"
)

// A memoryScenario takes one figure, in bytes, from a fresh server. Memory
// hardly depends on the machine's speed, so there are no rounds.
type memoryScenario struct {
	name, about string
	measure     func(*harness, context.Context, *process) (int64, error)
	servers     []string // unless others are chosen
	kind        app.Kind
	stream      bool
	target      int64 // the most for ramjet; 0 for less than every rival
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
	{
		name: "ws-idle", about: "resident bytes per idle WebSocket after one echo, at 10,000", measure: (*harness).idleWebSockets,
		servers: webSocketServers, kind: app.WebSocket,
	},
}

func (sc memoryScenario) experiment() experiment {
	return experiment{
		name: sc.name, about: sc.about, head: memoryHead, rows: sc.rows,
		measure: func(h *harness, ctx context.Context) ([]series, error) { return h.measureMemory(ctx, sc) },
	}
}

func (sc memoryScenario) rows(all []series) (rows [][]string) {
	title := titleOf(sc.name, sc.about)
	for _, s := range all {
		bytes, met, target := s.Loads[0][0].Bytes, true, ""
		if s.Name == "ramjet" && sc.target > 0 {
			met = bytes <= sc.target
			target = verdict(size(sc.target), met)
		} else if s.Name == "ramjet" {
			met = !slices.ContainsFunc(all, func(o series) bool { return !strings.HasPrefix(o.Name, "ramjet") && o.Loads[0][0].Bytes <= bytes })
			target = verdict("below every rival", met)
		}
		rows, title = append(rows, []string{title, s.Name, boldUnless(met, size(bytes)), target}), ""
	}
	return rows
}

func (h *harness) measureMemory(ctx context.Context, sc memoryScenario) (all []series, err error) {
	servers := h.servers
	if servers == nil {
		servers = sc.servers
	}
	for _, name := range servers {
		if app.Servers[sc.kind][name] == nil {
			continue
		}
		p, err := start(ctx, h.serverCPU, spec{Name: name, Config: app.Config{Kind: sc.kind, Stream: sc.stream, Transfer: hugeTransfer}})
		if err != nil {
			return nil, err
		}
		bytes, err := sc.measure(h, ctx, p)
		if err := errors.Join(err, p.stop()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, series{name, [][]result{{{Bytes: bytes}}}})
	}
	return all, nil
}

func (h *harness) idle(_ context.Context, p *process) (int64, error) {
	in := bufio.NewReader(nil)
	dial := func(addr string) (net.Conn, error) { return net.DialTimeout("tcp", addr, 10*time.Second) }
	return perIdleConnection(p, dial, func(conn net.Conn) error { return exchange(conn, in) })
}

func (h *harness) idleWebSockets(_ context.Context, p *process) (int64, error) {
	return perIdleConnection(p, drive.OpenWebSocket, drive.EchoOnce)
}

// perIdleConnection returns how much the resident set grows for each connection that has
// been used once and stays open. No collection is forced, as none would be in
// production; the kernel's memory for the sockets is not part of the figure.
func perIdleConnection(p *process, open func(addr string) (net.Conn, error), use func(net.Conn) error) (int64, error) {
	// The first pays for what a server sets up only once.
	first, err := open(p.Addr)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(use(first), first.Close()); err != nil {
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
	for i := range idleConnections {
		conn, err := open(p.Addr)
		if err == nil {
			conns = append(conns, conn)
			err = use(conn)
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
		if err := use(conn); err != nil {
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
