//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

// A setup is what a scenario was measured with.
type setup struct{ Date, Runs, Machine, Libraries, Programs string }

func (s setup) facts() [][]string {
	return [][]string{{"Date", s.Date}, {"Runs", s.Runs}, {"Machine", s.Machine}, {"Go", s.Libraries}, {"Programs", s.Programs}}
}

func currentSetup(ctx context.Context, o options) setup {
	return setup{
		Date:    time.Now().UTC().Format(time.DateOnly),
		Runs:    fmt.Sprintf("%d of %v", o.rounds, o.duration),
		Machine: machine(), Libraries: libraries(), Programs: programs(ctx),
	}
}

// firstGroup returns what a pattern's group matches in a file.
func firstGroup(pattern, file string) string {
	text, _ := os.ReadFile(file)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

func machine() string {
	kind := "cores"
	if firstGroup(`\b(hypervisor)\b`, "/proc/cpuinfo") == "hypervisor" {
		kind = "virtual cores"
	}
	return fmt.Sprintf("%s, %d %s, Linux %s on %s", firstGroup(`model name\s*: (.*)`, "/proc/cpuinfo"), runtime.NumCPU(), kind,
		firstGroup(`^(\d+\.\d+)`, "/proc/sys/kernel/osrelease"), runtime.GOARCH)
}

var peerModules = map[string]string{
	"github.com/coder/websocket":   "coder/websocket",
	"github.com/gin-gonic/gin":     "Gin",
	"github.com/go-chi/chi/v5":     "chi",
	"github.com/gofiber/fiber/v3":  "Fiber",
	"github.com/gorilla/websocket": "gorilla/websocket",
	"github.com/labstack/echo/v4":  "Echo",
	"github.com/lxzan/gws":         "gws",
	"github.com/quic-go/quic-go":   "quic-go",
	"github.com/valyala/fasthttp":  "fasthttp",
	"golang.org/x/net":             "x/net",
}

func libraries() string {
	all := []string{strings.TrimPrefix(runtime.Version(), "go")}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if name := peerModules[module.Path]; name != "" {
				all = append(all, name+" "+strings.TrimPrefix(module.Version, "v"))
			}
		}
	}
	return strings.Join(all, ", ")
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// programs names those that are installed.
func programs(ctx context.Context) string {
	var all []string
	for _, p := range [][2]string{{"wrk", "--version"}, {"h2load", "--version"}, {nghttpdName, "--version"}, {nginxName, "-v"}, {h2oName, "--version"}} {
		if program, err := findServer(p[0]); err == nil {
			out, _ := exec.CommandContext(ctx, program, p[1]).CombinedOutput() // wrk's status is 1
			all = append(all, p[0]+" "+string(versionNumber.Find(out)))
		}
	}
	return strings.Join(all, ", ")
}
