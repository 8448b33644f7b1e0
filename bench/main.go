//go:build linux

// Command bench measures Ramjet beside other Go HTTP servers and clients, and
// prints the figures as Markdown. It needs Linux, two cores, taskset, wrk for HTTP/1.1,
// h2load and nghttpd for HTTP/2, and nginx for the gateway.
//
//	go run .                                 # everything
//	go run . -list                           # the scenarios and servers
//	go run . -scenarios plain,tls -rounds 9
//	go run . -scenarios 'h2-*'
//	go run . -scenarios plain -servers ramjet -cpuprofile /tmp/prof
//
// Each server is a process pinned to one core, and the load comes from another
// core over 127.0.0.1. A shared machine's speed drifts, so the servers take
// turns in short runs and each run is compared only with the baseline's run of
// the same round. A wrong reply, a socket error or a failed stream voids its
// scenario's figures and makes the command fail.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
)

// options are the command's flags.
type options struct {
	scenarios, servers []string // empty: the defaults
	rounds             int
	duration           time.Duration
	profileDir         string
	list, verbose      bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if len(os.Args) == 3 && os.Args[1] == childCommand {
		if err := runChild(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	opts, err := parseFlags()
	if err != nil {
		log.Fatal(err)
	}
	if opts.list {
		list()
	} else if err := run(opts); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (options, error) {
	var o options
	flag.Func("scenarios", "comma-separated `names` of scenarios; a trailing * matches any ending (default all)", names(&o.scenarios, scenarioNames()))
	flag.Func("servers", "comma-separated `names` of servers (default each scenario's own)", names(&o.servers, serverNames()))
	flag.IntVar(&o.rounds, "rounds", 5, "runs of each server in each scenario")
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "length of a run, in whole seconds")
	flag.StringVar(&o.profileDir, "cpuprofile", "", "write each server's CPU profile under load to `dir`/SCENARIO-SERVER.prof")
	flag.BoolVar(&o.list, "list", false, "list the scenarios and servers")
	flag.BoolVar(&o.verbose, "v", false, "log every run")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.rounds < 1:
		return o, errors.New("-rounds must be at least 1")
	case o.duration < time.Second || o.duration%time.Second != 0:
		return o, errors.New("-duration must be a whole number of seconds, which is all that wrk takes")
	}
	return o, nil
}

// names parses a flag that lists some of the known names, whole or as "prefix*".
func names(dst *[]string, known []string) func(string) error {
	return func(value string) error {
		for pattern := range strings.SplitSeq(value, ",") {
			prefix, wild := strings.CutSuffix(pattern, "*")
			matches := func(name string) bool { return name == pattern || wild && strings.HasPrefix(name, prefix) }
			if !slices.ContainsFunc(known, matches) {
				return fmt.Errorf("%q matches none of %s", pattern, strings.Join(known, ", "))
			}
			for _, name := range known {
				if matches(name) && !slices.Contains(*dst, name) {
					*dst = append(*dst, name)
				}
			}
		}
		return nil
	}
}

func serverNames() []string {
	return slices.Concat(slices.Sorted(maps.Keys(app.Servers)), []string{nghttpdName}, gateways)
}

func list() {
	for _, sc := range scenarios {
		fmt.Printf("%-17s %s\n", sc.name, sc.about)
	}
	for _, sc := range clientScenarios {
		fmt.Printf("%-17s %s\n", sc.name, sc.about)
	}
	for _, sc := range memoryScenarios {
		fmt.Printf("%-17s %s\n", sc.name, sc.about)
	}
	fmt.Printf("\nservers: %s\n", strings.Join(serverNames(), ", "))
}

// run measures what was chosen. A failed scenario does not stop the others.
func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	h, err := newHarness(opts)
	if err != nil {
		return err
	}
	defer h.close()

	var failed []string
	emit := func(t *table, name string, measure func() ([][]string, error)) {
		if ctx.Err() != nil || (opts.scenarios != nil && !slices.Contains(opts.scenarios, name)) {
			return
		}
		rows, err := measure()
		if err != nil {
			log.Printf("%s: %v", name, err)
			failed = append(failed, name)
			return
		}
		fmt.Print(t.format(rows))
	}
	fmt.Println(preamble(opts))
	speed, memory := &table{head: speedHead}, &table{head: memoryHead}
	for _, sc := range scenarios {
		emit(speed, sc.name, func() ([][]string, error) {
			all, err := h.measure(ctx, sc)
			subject, baseline := sc.pair()
			return speedRows(sc, subject, baseline, all), err
		})
	}
	clients := &table{head: slices.Replace(slices.Clone(speedHead), 1, 2, "Client")}
	for _, sc := range clientScenarios {
		emit(clients, sc.name, func() ([][]string, error) { return h.measureClients(ctx, sc) })
	}
	for _, sc := range memoryScenarios {
		emit(memory, sc.name, func() ([][]string, error) { return h.measureMemory(ctx, sc) })
	}
	if failed != nil {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}
