//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ramjet/ramjet/bench/internal/drive"
)

// A process is a running child. It must be stopped.
type process struct {
	spec
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	output bytes.Buffer  // to be read only after exit
	exited chan struct{} // closed once err is set
	err    error
}

// start runs a child on the given CPUs and a free loopback port, and waits
// until it accepts connections.
func start(ctx context.Context, cpus string, s spec) (*process, error) {
	var err error
	if s.Addr, err = freeAddr(); err != nil {
		return nil, err
	}
	command, err := s.command()
	if err != nil {
		return nil, err
	}
	p := &process{spec: s, exited: make(chan struct{})}
	p.cmd = pinned(ctx, cpus, command)
	// Servers log when the load generator hangs up on them, so their output is
	// shown only if they die.
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	if err := p.awaitListening(); err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return p, nil
}

// pinned returns a command that runs on the given CPUs.
func pinned(ctx context.Context, cpus string, command []string) *exec.Cmd {
	// taskset replaces itself with the child, so the process ID is the child's.
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", cpus}, command...)...)
	// Others' programs, unlike our own children, would outlive a harness that is killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// GOMAXPROCS must follow from the pinning.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GOMAXPROCS=") })
	return cmd
}

// findServer also looks where Debian puts servers, which only root's PATH has.
func findServer(name string) (string, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		if program, _ = exec.LookPath("/usr/sbin/" + name); program == "" {
			return "", err
		}
	}
	return program, nil
}

// freeAddr finds a port for the child to bind. Handing it a listener instead
// would bypass ListenAndServe, which is what programs call.
func freeAddr() (string, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return ln.Addr().String(), ln.Close()
}

func (p *process) awaitListening() error {
	deadline := time.After(10 * time.Second)
	for {
		select {
		case <-p.exited:
			return fmt.Errorf("%s exited before it listened", p.Name)
		case <-deadline:
			return fmt.Errorf("%s does not listen on %s", p.Name, p.Addr)
		case <-time.After(20 * time.Millisecond):
			if conn, err := net.Dial("tcp", p.Addr); err == nil {
				return conn.Close()
			}
		}
	}
}

// stop ends the child, and reports its output if it did not end well.
func (p *process) stop() error {
	_ = p.stdin.Close()
	killed := p.foreign() && p.cmd.Process.Kill() == nil
	kill := time.AfterFunc(5*time.Second, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	<-p.exited
	if p.err != nil && !killed {
		return fmt.Errorf("%s: %w\n%s", p.Name, p.err, p.output.Bytes())
	}
	return nil
}

func (p *process) url(path string) string {
	if p.Cert != "" {
		return "https://" + p.Addr + path
	}
	return "http://" + p.Addr + path
}

// profile has the child write a CPU profile from now until it is stopped.
func (p *process) profile(file string) error {
	_, err := fmt.Fprintln(p.stdin, file)
	return err
}

func (p *process) cpuTime() (time.Duration, error) { return drive.CPUTime(p.cmd.Process.Pid) }

// memory returns a field of the child's /proc status, such as VmRSS, in bytes.
func (p *process) memory(field string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	return parseStatus(string(status), field)
}

func parseStatus(status, field string) (int64, error) {
	_, rest, _ := strings.Cut(status, "\n"+field+":")
	var kib int64
	if _, err := fmt.Sscanf(rest, "%d kB", &kib); err != nil {
		return 0, fmt.Errorf("no %s in the process's status: %w", field, err)
	}
	return kib << 10, nil
}
