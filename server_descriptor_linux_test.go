package ramjet_test

import (
	"maps"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	st "github.com/ramjet/ramjet/internal/servertest"
)

// inOwnProcess runs the test again in a child process, where it can count and
// limit descriptors undisturbed. It reports whether this is the child.
func inOwnProcess(t *testing.T) bool {
	t.Helper()
	const marker = "RAMJET_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	t.Parallel()
	pattern := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+pattern, "-test.v", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("child process: %v\n%s", err, out)
	}
	return false
}

// openDescriptors lists this process's sockets, pipes and event descriptors.
func openDescriptors(t *testing.T) map[string]string {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	open := map[string]string{}
	for _, e := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + e.Name()); err == nil && !strings.HasPrefix(target, "/") {
			open[e.Name()] = target
		}
	}
	return open
}

func TestServerLeavesNoDescriptorOrGoroutine(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	debug.SetGCPercent(-1)   // finalizers would hide a leak
	_ = st.Listen(t).Close() // starts the runtime's poller
	for _, m := range st.Engines() {
		for _, stop := range []string{"Close", "Shutdown"} {
			t.Run(m.String()+","+stop, func(t *testing.T) {
				descriptors, goroutines := openDescriptors(t), runtime.NumGoroutine()
				s := st.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/hijack" {
						conn, _, _ := http.NewResponseController(w).Hijack()
						_ = conn.Close()
					}
					misbehave(w, r)
				}))
				for _, path := range []string{"/", "/panic", "/hijack", "/%zz"} {
					sendAlone(s, path)
				}
				for _, unfinished := range []string{"", "GET / HT", chunked("5\r\nab")} {
					c := s.Dial()
					c.Send(unfinished)
					c.Reset()
				}
				idle := s.Dial()
				idle.Send(st.Get("/"))
				idle.Expect(200, "")
				expectCloseOnExec(t, descriptors)

				if stop == "Close" {
					_ = s.Close()
				} else {
					expectResult(t, startShutdown(t, s), stop, nil)
				}
				idle.Hangup()
				defer func() {
					if t.Failed() {
						t.Logf("before: %v\nafter: %v", descriptors, openDescriptors(t))
					}
				}()
				st.Eventually(t, "descriptors to close", func() bool { return maps.Equal(openDescriptors(t), descriptors) })
				st.Eventually(t, "goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
			})
		}
	}
}

func expectCloseOnExec(t *testing.T, inherited map[string]string) {
	t.Helper()
	for name, target := range openDescriptors(t) {
		fd, _ := strconv.Atoi(name)
		flags, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
		if errno == 0 && flags&syscall.FD_CLOEXEC == 0 && inherited[name] == "" {
			t.Errorf("descriptor %d (%s) would survive exec", fd, target)
		}
	}
}

func TestServerRecoversFromRunningOutOfDescriptors(t *testing.T) {
	t.Parallel()
	for _, impl := range []st.Impl{st.EventLoop, st.Portable} {
		for _, entry := range []string{"Serve", "ListenAndServe"} {
			t.Run(string(impl)+","+entry, func(t *testing.T) {
				if !inOwnProcess(t) {
					return
				}
				s, err := listenAndServe(t, st.Mode{Impl: impl}, sayPath, "127.0.0.1:0", false)
				if err != nil {
					t.Fatal(err)
				}
				if entry == "Serve" {
					s = st.Start(t, s.Mode, sayPath)
				}
				established := s.Dial()
				askPath(t, established, "/")

				release := hoardDescriptors(t)
				release(1) // for the client's end only
				waiting := s.Dial()
				waiting.Send(st.Get("/waiting"))
				s.Log.Await(t, syscall.EMFILE.Error())

				const window = 300 * time.Millisecond
				before := processCPU(t)
				time.Sleep(window)
				if used := processCPU(t) - before; used > window/3 {
					t.Errorf("used %v of processor time in %v without descriptors", used, window)
				}
				askPath(t, established, "/")

				release(20) // no new connection will prompt the server to look again
				waiting.Expect(200, "/waiting")
				askPath(t, s.Dial(), "/")
			})
		}
	}
}

// hoardDescriptors lowers the process's limit and takes all that is left.
func hoardDescriptors(t *testing.T) (release func(n int)) {
	t.Helper()
	limit := uint64(len(openDescriptors(t)) + 64)
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		t.Fatal(err)
	}
	var hoard []int
	for fd, err := syscall.Dup(1); err == nil; fd, err = syscall.Dup(1) {
		hoard = append(hoard, fd)
	}
	release = func(n int) {
		for _, fd := range hoard[:n] {
			_ = syscall.Close(fd)
		}
		hoard = hoard[n:]
	}
	t.Cleanup(func() { release(len(hoard)) })
	return release
}

func processCPU(t *testing.T) time.Duration {
	t.Helper()
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
