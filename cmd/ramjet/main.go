// Ramjet runs HTTP servers from the command line.
//
// Usage:
//
//	ramjet serve [--addr 127.0.0.1:8080] [--cert FILE --key FILE] [...] [DIR]
//	ramjet proxy [--addr 127.0.0.1:8080] [--cache] [--retry N] [...] UPSTREAM...
//	ramjet --help
//	ramjet --version
//
// The exit status is 0 after a clean shutdown, 2 for a mistake on the command
// line and 1 for any other failure.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"text/tabwriter"
)

// A command is one subcommand of ramjet.
type command struct {
	name     string
	operands string // as the usage line shows them
	summary  string // one line, for the list of commands
	details  string // for the command's own help

	// setup declares the command's flags and returns the function to run once
	// they are parsed.
	setup func(*flag.FlagSet) func(operands []string) error
}

var commands = []command{serveCommand, proxyCommand}

// A usageError is a mistake on the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

// stderr takes what is logged while a server runs.
var stderr = &logWriter{out: os.Stderr}

func main() {
	log.SetOutput(stderr) // and so slog's
	err := run(os.Args[1:])
	stderr.flush()
	if err == nil {
		return
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(os.Stderr, "ramjet: %v (see \"ramjet --help\")\n", err)
		os.Exit(2)
	}
	fmt.Fprintf(os.Stderr, "ramjet: %v\n", err)
	os.Exit(1)
}

func run(args []string) error {
	if len(args) == 0 {
		return usageError("no command given")
	}
	switch args[0] {
	case "help", "--help", "-help", "-h":
		if len(args) > 1 && args[0] == "help" {
			return run([]string{args[1], "--help"})
		}
		printHelp()
		return nil
	case "version", "--version", "-version":
		printVersion()
		return nil
	}
	for _, cmd := range commands {
		if cmd.name == args[0] {
			return cmd.run(args[1:])
		}
	}
	return usageError(fmt.Sprintf("unknown command %q", args[0]))
}

func (cmd command) run(args []string) error {
	flags := flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard) // main reports errors, in one line
	version := flags.Bool("version", false, "print the version and exit")
	action := cmd.setup(flags)

	operands, err := parseInterspersed(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		cmd.printHelp(flags)
		return nil
	case err != nil:
		return usageError(err.Error())
	case *version:
		printVersion()
		return nil
	}
	return action(operands)
}

// parseInterspersed parses flags wherever they stand among the operands, which
// it returns. Everything after "--" is an operand.
func parseInterspersed(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		rest := flags.Args()
		parsed := args[:len(args)-len(rest)]
		if len(rest) == 0 || len(parsed) > 0 && parsed[len(parsed)-1] == "--" {
			return append(operands, rest...), nil
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
}

func printHelp() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(w, "Usage: ramjet COMMAND [flags] [arguments]\n\nCommands:\n")
	for _, cmd := range commands {
		fmt.Fprintf(w, "  %s %s\t%s\n", cmd.name, cmd.operands, cmd.summary)
	}
	fmt.Fprint(w, "\nFlags:\n  --help\tprint this help; after a command, that command's flags\n")
	fmt.Fprint(w, "  --version\tprint the version\n")
	w.Flush()
}

func (cmd command) printHelp(flags *flag.FlagSet) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "Usage: ramjet %s [flags] %s\n\n%s\n\nFlags:\n", cmd.name, cmd.operands, cmd.details)
	flags.VisitAll(func(f *flag.Flag) {
		placeholder, usage := flag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" && f.DefValue != "0" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  --%s %s\t%s\n", f.Name, placeholder, usage)
	})
	w.Flush()
}

func printVersion() {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	fmt.Printf("ramjet %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
