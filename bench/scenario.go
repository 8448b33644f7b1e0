//go:build linux

package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/bench/internal/drive"
)

// A request is a GET, or with an upload a POST, and the reply that it must get.
type request struct {
	path              string
	headers           []string // "Name: value", beside Host
	contentType, body string
	upload, download  int64    // zeros that are sent, and that come back in place of body
	file              int      // the size of the file that comes back in place of body
	replyHeaders      []string // names that the reply must have
}

// with returns r with more headers.
func (r request) with(headers ...string) request {
	r.headers = slices.Concat(r.headers, headers)
	return r
}

func uploadOf(size int64) request {
	return request{path: app.UploadPath, upload: size, contentType: app.TextType, body: app.Hello}
}

func downloadOf(size int64) request {
	return request{path: app.DownloadPath, download: size, contentType: app.BlobType}
}

// A load is one kind of request, repeated on a fixed number of connections.
type load struct {
	request
	label    string // tells the loads of one scenario apart
	conns    int
	pipeline int // requests sent at once; 0 for no pipelining
	streams  int // open at once on each HTTP/2 connection

	checkEach bool // wrk compares every body, which slows it

	driver     drive.Kind // if not empty, makes the load in place of wrk or h2load
	size, rate int        // as in drive.Config
}

// A scenario is one or more loads at the same time, and the target for them.
type scenario struct {
	name, about   string
	loads         []load
	tls, twoCores bool
	h2            bool
	kind          app.Kind // a gateway stands in front of Ramjet
	lineup        []string // who runs unless others are chosen: the subject, its baseline, and any others
	metric        metric
	target        float64 // the least ratio to the baseline; 0 for none
	also          targets // against others
}

func streams(r request, conns, each int) []load {
	return []load{{request: r, conns: conns, streams: each}}
}

func messages(driver drive.Kind, conns, size int) []load {
	return []load{{driver: driver, conns: conns, size: size}}
}

func ramp(r request) []load { return []load{{request: r, driver: drive.Ramp}} }

func only(r request) []load { return []load{{request: r, conns: connections}} }

func mixed(slow request) []load {
	return []load{
		{request: slow, label: "; the slow ones", conns: connections / 2},
		{request: plainGET, label: "; the fast ones", conns: connections / 2},
	}
}

func (sc scenario) driver() drive.Kind { return sc.loads[0].driver }

func (sc scenario) contest() contest {
	all := targets{sc.lineup[1]: sc.target}
	maps.Copy(all, sc.also)
	return contest{sc.lineup[0], sc.lineup[1], sc.metric, all}
}

func (sc scenario) experiment() experiment {
	head, cells := cpuHead, layout(cpuCells)
	switch {
	case sc.driver() == drive.Ramp:
		head, cells = rampHead, rampCells
	case sc.driver() == drive.Paced:
		head, cells = latencyHead, latencyCells
	case sc.metric.name != perCPU.name && !sc.h2:
		head, cells = delayHead, sc.metric.delayCells
	case sc.metric.name != perCPU.name:
		head = transferHead
	}
	var titles []string
	for _, l := range sc.loads {
		titles = append(titles, titleOf(sc.name, sc.about+l.label))
	}
	return experiment{
		name: sc.name, about: sc.about, contest: sc.contest(), head: head,
		measure: func(h *harness, ctx context.Context) ([]series, error) { return h.measure(ctx, sc) },
		rows:    func(all []series) [][]string { return sc.contest().rows(titles, all, cells) },
	}
}

// servers returns which of the chosen servers can take part, or with none chosen the lineup.
func (sc scenario) servers(chosen []string) []string {
	if chosen == nil {
		return sc.lineup
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(name string) bool {
		able := app.Servers[sc.kind][name] != nil && (!sc.h2 || !strings.HasPrefix(name, "fasthttp"))
		return !able && !slices.Contains(sc.lineup, name)
	})
}

// rampLength is the most that a ramp takes.
const rampLength = 15 * time.Second

// runs returns how many rounds the scenario has, and how long a run is.
func (sc scenario) runs(rounds int, length time.Duration) (int, time.Duration) {
	switch {
	case sc.driver() == drive.Ramp:
		return 1, rampLength
	case sc.tls && !sc.h2 && sc.driver() == "":
		// wrk's runs open with hundreds of handshakes, which would otherwise
		// be a tenth or more of what is measured.
		return rounds, 3 * length
	}
	return rounds, length
}

func (sc scenario) callsBackend() bool {
	return slices.ContainsFunc(sc.loads, func(l load) bool { return l.path == app.BackendPath })
}
