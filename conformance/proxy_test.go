package conformance

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/interop"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

// buildRamjet builds the command in its own module, and returns its path.
func buildRamjet(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ramjet.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", "..", "-buildvcs=false", "-o", path, "./cmd/ramjet").CombinedOutput(); err != nil {
		t.Fatalf("building ramjet: %v\n%s", err, out)
	}
	return path
}

// background returns a program that is killed when the test ends or has plainly hung.
func background(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, program, args...)
}

// launch starts cmd, and returns the URL that ends its first line and the rest of its output.
func launch(t *testing.T, cmd *exec.Cmd) (*url.URL, *bufio.Reader) {
	t.Helper()
	var stderr servertest.Log
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s wrote:\n%s", filepath.Base(cmd.Path), &stderr)
		}
	})
	out := bufio.NewReader(stdout)
	line, err := out.ReadString('\n')
	must(t, err)
	u, err := url.Parse(strings.TrimRight(line[strings.LastIndexByte(line, ' ')+1:], "/\n"))
	must(t, err)
	return u, out
}

func startProxy(t *testing.T, ramjet string, args ...string) *url.URL {
	t.Helper()
	u, _ := launch(t, background(t, ramjet, append([]string{"proxy", "--addr", "127.0.0.1:0"}, args...)...))
	return u
}

func TestGRPCInteropThroughProxy(t *testing.T) {
	ramjet, client := buildRamjet(t), tool(t, "google.golang.org/grpc/interop/client")
	cert, key := servertest.CertFiles(t)
	service, ln := grpc.NewServer(), servertest.Listen(t)
	testpb.RegisterTestServiceServer(service, interop.NewTestServer())
	go func() { _ = service.Serve(ln) }() // a failure shows in every case
	defer service.Stop()
	addr := ln.Addr().String()

	for name, tt := range map[string]struct{ proxy, client []string }{
		"cleartext": {proxy: []string{"http://" + addr}},
		"TLS and every layer": {
			[]string{"--cert", cert, "--key", key, "--cache", "--retry", "2", "--breaker", "--rate", "1000", "h2c://" + addr, "h2c://" + addr},
			[]string{"--use_tls", "--use_test_ca", "--ca_file", cert},
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := startProxy(t, ramjet, tt.proxy...)
			for _, name := range interopCases {
				t.Run(name, func(t *testing.T) {
					_, err := run(t, client, append([]string{"--server_host", u.Hostname(), "--server_port", u.Port(), "--test_case", name}, tt.client...)...)
					must(t, err)
				})
			}
		})
	}
}

// An outcome is that of one test of http-cache-tests.
type outcome struct {
	ID, Kind, Detail string
	Passed           bool
}

func runCacheSuite(t *testing.T) (outcomes []outcome) {
	node := installed(t, "node")
	if _, err := os.Stat("cache-tests/node_modules/http-cache-tests"); err != nil {
		const advice = `the suite is not installed: run "npm install" in conformance/cache-tests`
		if os.Getenv("CI") != "" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	ramjet := buildRamjet(t)
	suite := background(t, node, "cache-tests/run.mjs")
	stdin, err := suite.StdinPipe()
	must(t, err)
	origin, stdout := launch(t, suite)
	_, err = fmt.Fprintln(stdin, startProxy(t, ramjet, "--cache", origin.String()))
	must(t, err)
	must(t, json.NewDecoder(stdout).Decode(&outcomes))
	return outcomes
}

func TestCacheSuiteThroughProxy(t *testing.T) {
	const list = "cache-tests/not-passed.md"
	text, err := os.ReadFile(list)
	must(t, err)
	excused := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\| \\w").FindAllSubmatch(text, -1) {
		excused[string(row[1])] = true
	}

	total, passed := map[string]int{}, map[string]int{}
	for _, o := range runCacheSuite(t) {
		if total[o.Kind]++; o.Passed {
			passed[o.Kind]++
			continue
		}
		if !excused[o.ID] {
			t.Errorf("%s (%s) is not passed, and %s gives no reason: %s", o.ID, o.Kind, list, o.Detail)
		}
		delete(excused, o.ID)
	}
	for id := range excused {
		t.Errorf("%s lists %s, which is passed or does not exist", list, id)
	}
	for kind, want := range map[string]struct{ least, of int }{"required": {135, 157}, "optimal": {68, 86}} {
		t.Logf("%s: %d of %d", kind, passed[kind], total[kind])
		if passed[kind] < want.least || total[kind] != want.of {
			t.Errorf("%s: want at least %d of %d", kind, want.least, want.of)
		}
	}
}
