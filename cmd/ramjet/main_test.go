package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// binary is the path of the real program, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "ramjet-cmd")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	binary = filepath.Join(dir, "ramjet.exe") // Windows needs the suffix; the rest ignore it
	args := []string{"build", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

// program returns a command that runs in dir. It is killed when the test ends
// or has plainly hung.
func program(t *testing.T, dir string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

func runToEnd(t *testing.T, dir string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd := program(t, dir, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// folder returns a new folder that holds the given files.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHelpAndVersionGoToStandardOutput(t *testing.T) {
	serveHelp := []string{"Usage: ramjet serve", "--addr HOST:PORT", "(default 127.0.0.1:8080)", "--cert FILE", "--key FILE"}
	for args, wants := range map[string][]string{
		"--help":                              {"Usage: ramjet COMMAND", "serve [DIR]", "--version"},
		"-h":                                  {"Usage: ramjet COMMAND"},
		"help":                                {"Usage: ramjet COMMAND"},
		"help serve":                          serveHelp,
		"serve --addr 127.0.0.1:0 --help":     serveHelp,
		"serve --addr 127.0.0.1:0 nowhere -h": serveHelp,
		"--version":                           {"ramjet ", runtime.Version()},
		"serve --addr 127.0.0.1:0 --version":  {"ramjet ", runtime.Version()},
	} {
		stdout, stderr, status := runToEnd(t, t.TempDir(), strings.Fields(args)...)
		if status != 0 || stderr != "" {
			t.Errorf("ramjet %s: status %d, stderr %q", args, status, stderr)
		}
		for _, want := range wants {
			if !strings.Contains(stdout, want) {
				t.Errorf("ramjet %s: no %q in\n%s", args, want, stdout)
			}
		}
	}
}

func TestFailureGetsOneClearLine(t *testing.T) {
	held, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer held.Close()
	busy := held.Addr().String()
	dir := folder(t, map[string]string{"plain.txt": "not PEM"})

	const serve = "serve --addr 127.0.0.1:0 "
	for _, tt := range []struct {
		name, args string
		status     int
		want       string
	}{
		{"busy port", "serve --addr " + busy, 1, "cannot listen on " + busy + ": "},
		{"missing folder", serve + "nowhere", 1, "cannot serve nowhere: "},
		{"file for a folder", serve + "plain.txt", 1, "cannot serve plain.txt: "},
		{"missing certificate", serve + "--cert none.pem --key plain.txt", 1, "none.pem"},
		{"malformed certificate", serve + "--cert plain.txt --key plain.txt", 1, "cannot load the certificate"},
		{"certificate without key", serve + "--cert plain.txt", 2, "--cert and --key"},
		{"key without certificate", serve + "--key plain.txt", 2, "--cert and --key"},
		{"address without port", "serve --addr 127.0.0.1", 2, "HOST:PORT"},
		{"two folders", serve + "a b", 2, "one folder"},
		{"flags end at two dashes", serve + "-- . --help", 2, "one folder"},
		{"unknown flag", serve + ". --colour", 2, "colour"},
		{"flag without value", serve + "--cert", 2, "cert"},
		{"unknown command", "swerve", 2, `"swerve"`},
		{"no command", "", 2, "--help"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			stdout, stderr, status := runToEnd(t, dir, strings.Fields(tt.args)...)
			if status != tt.status || stdout != "" {
				t.Errorf("status %d, stdout %q; want status %d and no output", status, stdout, tt.status)
			}
			if !strings.HasPrefix(stderr, "ramjet: ") || !strings.Contains(stderr, tt.want) || strings.Count(stderr, "\n") != 1 {
				t.Errorf("stderr = %q, want one line with %q", stderr, tt.want)
			}
		})
	}
}

func TestBaseURLCanBeOpened(t *testing.T) {
	for want, ip := range map[string]net.IP{
		"http://127.0.0.1:81/": net.IPv4(127, 0, 0, 1),
		"http://[::1]:81/":     net.IPv6loopback,
		"http://localhost:81/": net.IPv6unspecified,
	} {
		if got := baseURL(&net.TCPAddr{IP: ip, Port: 81}, false); got != want {
			t.Errorf("baseURL(%v) = %q, want %q", ip, got, want)
		}
	}
}
