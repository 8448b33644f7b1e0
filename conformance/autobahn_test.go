package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/websocket"
)

// casesVariable names the cases to run, as in "12.*,13.1.1". Without it only the server
// is tested, and not on sections 12 and 13, which are about compression and take long.
const casesVariable = "AUTOBAHN_CASES"

const quickCases = "1.*,2.*,3.*,4.*,5.*,6.*,7.*,9.*,10.*" // there is no section 8

// caseCounts has the size of some values of casesVariable.
var caseCounts = map[string]int{"": 301, "12.*,13.*": 216, "*": 517}

// The largest message of the suite has 16 MiB.
var autobahnOptions = websocket.Options{MaxMessageSize: 16 << 20, Compression: true}

// echoMessages returns what ends the connection.
func echoMessages(ctx context.Context, conn *websocket.Conn) error {
	var buf []byte
	for {
		typ, msg, err := conn.AppendRead(ctx, buf[:0])
		if buf = msg; err != nil {
			return err
		}
		if err := conn.Write(ctx, typ, msg); err != nil {
			return err
		}
	}
}

func echoRouter(opts *websocket.Options) *ramjet.Router {
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		conn, err := websocket.Upgrade(c, opts)
		if err != nil {
			return err
		}
		return echoMessages(c.Context(), conn)
	})
	return r
}

// untilTimeout returns a context that ends early enough to leave no program behind when
// "go test" runs out of time.
func untilTimeout(t *testing.T) context.Context {
	deadline, ok := t.Deadline()
	if !ok {
		return t.Context()
	}
	ctx, cancel := context.WithDeadline(t.Context(), deadline.Add(-5*time.Second))
	t.Cleanup(cancel)
	return ctx
}

// wstest returns the suite's command, which writes its reports to its Dir.
func wstest(t *testing.T, mode string, spec map[string]any) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(untilTimeout(t), installed(t, "wstest"), "--mode", mode, "--spec", "spec.json", "--webport", "0")
	cmd.Dir = t.TempDir()
	spec["outdir"], spec["cases"] = ".", strings.Split(cmp.Or(os.Getenv(casesVariable), quickCases), ",")
	text, err := json.Marshal(spec)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "spec.json"), text, 0o600))
	return cmd
}

// checkReports is the only verdict, since wstest exits with 0 whatever it finds.
func checkReports(t *testing.T, dir string) {
	t.Helper()
	read := func(name string, into any) {
		text, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		must(t, json.Unmarshal(text, into))
	}
	var index map[string]map[string]struct{ Behavior, BehaviorClose, ReportFile string }
	read("index.json", &index)
	cases, counts := index["ramjet"], map[string]int{}
	good := func(verdict string) bool { return verdict == "OK" || verdict == "INFORMATIONAL" }
	for id, c := range cases {
		if counts[c.Behavior]++; !good(c.Behavior) || !good(c.BehaviorClose) {
			var report struct{ Description, Result, ResultClose string }
			read(c.ReportFile, &report)
			t.Errorf("case %s is %s, and its close %s: %+v", id, c.Behavior, c.BehaviorClose, report)
		}
	}
	t.Logf("%d cases: %v", len(cases), counts)
	if want, known := caseCounts[os.Getenv(casesVariable)]; len(cases) == 0 || known && len(cases) != want {
		t.Errorf("%d cases were run", len(cases))
	}
}

func TestAutobahnServer(t *testing.T) {
	installed(t, "wstest")
	var cleartext []servertest.Mode
	for _, m := range servertest.Engines() {
		if !m.TLS {
			cleartext = append(cleartext, m)
		}
	}
	servertest.Run(t, cleartext, func(t *testing.T, m servertest.Mode) {
		s := servertest.Start(t, m, echoRouter(&autobahnOptions))
		cmd := wstest(t, "fuzzingclient", map[string]any{"servers": []any{map[string]string{"agent": "ramjet", "url": "ws://" + s.Addr.String()}}})
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("wstest: %v\n%s", err, out)
		}
		checkReports(t, cmd.Dir)
		if log := s.Log.String(); log != "" {
			t.Errorf("the server logged:\n%s", log)
		}
	})
}

// isolatedVariable is set for a test that has been started again by isolate.
const isolatedVariable = "RAMJET_TEST_ISOLATED"

// isolate runs t's test in a network namespace that has only a loopback interface. It
// reports whether this process is the one in there.
func isolate(t *testing.T) (inside bool) {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		interfaces, err := net.Interfaces()
		must(t, err)
		for _, i := range interfaces {
			if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
				t.Fatalf("%s is set, but %s is up", isolatedVariable, i.Name)
			}
		}
		return true
	}
	// With a PID namespace too, nothing in there outlives unshare.
	unshare := func(args ...string) *exec.Cmd {
		return exec.CommandContext(untilTimeout(t), "unshare", append([]string{
			"--map-root-user", "--net", "--pid", "--kill-child", "sh", "-c", `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && exec "$@"`, "sh",
		}, args...)...)
	}
	if out, err := unshare("true").CombinedOutput(); err != nil {
		t.Skipf("cannot make a network namespace with unshare and ip: %v %s", err, out)
	}
	self, err := os.Executable()
	must(t, err)
	cmd := unshare(self, "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	out, err := cmd.CombinedOutput()
	if t.Logf("in the namespace:\n%s", out); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("the test did not pass: %v", err)
	}
	return false
}

// As a server wstest listens on every interface, so it is given none but loopback.
func TestAutobahnDial(t *testing.T) {
	if os.Getenv(casesVariable) == "" {
		t.Skipf(`set %s, to "*" for all cases`, casesVariable)
	}
	if installed(t, "wstest"); !isolate(t) {
		return
	}
	const addr = "127.0.0.1:9001"
	cmd := wstest(t, "fuzzingserver", map[string]any{"url": "ws://" + addr})
	var output servertest.Log
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("wstest wrote:\n%s", output.String()[max(len(output.String())-2000, 0):])
		}
	})
	servertest.Eventually(t, "wstest to listen", func() bool {
		c, err := net.Dial("tcp", addr)
		return err == nil && c.Close() == nil
	})
	dial := func(target string) *websocket.Conn {
		conn, _, err := websocket.Dial(t.Context(), "ws://"+addr+target, &websocket.DialOptions{Options: autobahnOptions, Transport: new(http.Transport)})
		must(t, err)
		return conn
	}
	counter := dial("/getCaseCount")
	_, text, err := counter.Read(t.Context())
	must(t, err)
	must(t, counter.Close(websocket.StatusNormalClosure, ""))
	count, err := strconv.Atoi(string(text))
	must(t, err)
	for i := range count {
		conn := dial(fmt.Sprintf("/runCase?agent=ramjet&case=%d", i+1))
		_ = echoMessages(t.Context(), conn) // the reports say whether that was right
		<-conn.Done()
	}
	<-dial("/updateReports?agent=ramjet").Done()
	checkReports(t, cmd.Dir)
}
