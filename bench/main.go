//go:build linux

// Command bench measures Ramjet beside other Go HTTP servers and clients, and
// prints the figures as Markdown. It needs Linux, two cores, taskset, wrk for HTTP/1.1,
// h2load and nghttpd for HTTP/2, and nginx for the gateway and files. h2o takes part if it is on PATH.
//
//	go run .                                 # everything
//	go run . -list                           # the scenarios and servers
//	go run . -scenarios plain,tls -rounds 9
//	go run . -scenarios 'h2-*'
//	go run . -scenarios plain -servers ramjet -cpuprofile /tmp/prof
//	go run . -write                          # also regenerate docs/benchmarks.md and its chart
//	go run . -write -sections http2          # measure only these, and keep the other results
//	go run . -write -rounds 0                # only regenerate, from results.json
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
	scenarios, servers   []string // empty: the defaults
	rounds               int
	duration             time.Duration
	profileDir           string
	list, verbose, write bool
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
	var (
		o      options
		chosen []string // sections
	)
	flag.Func("scenarios", "comma-separated `names` of scenarios; a trailing * matches any ending (default all)", names(&o.scenarios, scenarioNames()))
	flag.Func("sections", "comma-separated `names` of sections, whose scenarios are added to those", names(&chosen, sectionNames()))
	flag.Func("servers", "comma-separated `names` of servers (default each scenario's own)", names(&o.servers, serverNames()))
	flag.IntVar(&o.rounds, "rounds", 5, "runs of each server in each scenario; at most 2 for one that no target depends on, unless -servers names it")
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "length of a run, in whole seconds")
	flag.StringVar(&o.profileDir, "cpuprofile", "", "write each server's CPU profile under load to `dir`/SCENARIO-SERVER.prof")
	flag.BoolVar(&o.list, "list", false, "list the sections, scenarios and servers")
	flag.BoolVar(&o.verbose, "v", false, "log every run")
	flag.BoolVar(&o.write, "write", false, "keep the figures in "+resultsFile+", and regenerate "+pageFile+" and its chart")
	flag.Parse()
	for _, s := range sections {
		if slices.Contains(chosen, s.name) {
			for _, e := range s.experiments() {
				o.scenarios = append(o.scenarios, e.name)
			}
		}
	}
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.rounds < 0 || o.rounds == 0 && !o.write:
		return o, errors.New("-rounds must be at least 1, or 0 with -write")
	case o.write && (o.servers != nil || o.profileDir != ""):
		return o, errors.New("-write publishes whole and undisturbed runs, so it cannot go with -servers or -cpuprofile")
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
	all := slices.AppendSeq([]string{cannedName}, maps.Keys(foreignArgs))
	for _, servers := range app.Servers {
		all = slices.AppendSeq(all, maps.Keys(servers))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func list() {
	for _, s := range sections {
		fmt.Println(s.name)
		for _, e := range s.experiments() {
			fmt.Printf("  %-17s %s\n", e.name, e.about)
		}
	}
	fmt.Printf("\nservers: %s\n", strings.Join(serverNames(), ", "))
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if !opts.write {
		return measureChosen(ctx, opts, func(string, []series) error { return nil })
	}
	all, err := loadResults(resultsFile)
	if err != nil {
		return err
	}
	// This also finds a damaged page before any time is spent on measuring.
	if err := all.publish(); err != nil || opts.rounds == 0 {
		return err
	}
	now := currentSetup(ctx, opts)
	return measureChosen(ctx, opts, func(name string, figures []series) error {
		all[name] = record{now, figures}
		return errors.Join(all.save(resultsFile), all.publish())
	})
}

// measureChosen prints each scenario's figures and hands them to keep. A failed one does not stop the others.
func measureChosen(ctx context.Context, opts options, keep func(name string, figures []series) error) error {
	h, err := newHarness(opts)
	if err != nil {
		return err
	}
	defer h.close()

	fmt.Println(preamble(opts))
	var (
		t      table
		failed []string
	)
	for _, s := range sections {
		for _, e := range s.experiments() {
			if ctx.Err() != nil || opts.scenarios != nil && !slices.Contains(opts.scenarios, e.name) {
				continue
			}
			start := time.Now()
			figures, err := e.measure(h, ctx)
			h.logf("%s took %v", e.name, time.Since(start).Round(time.Second))
			if err == nil {
				fmt.Print(t.format(e.head, e.rows(figures)))
				err = keep(e.name, figures)
			}
			if err != nil {
				log.Printf("%s: %v", e.name, err)
				failed = append(failed, e.name)
			}
		}
	}
	if failed != nil {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}
