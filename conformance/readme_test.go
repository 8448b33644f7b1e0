package conformance

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

// These tests are not in the root module because "go mod tidy" downloads what the tests of
// dependencies import, and the root's tests must pass without a network.

const checkout = ".."

// A block is fenced code in the README or the manual.
type block struct {
	line              int // of the first line of code
	section, language string
	code              string
}

var packageMain = regexp.MustCompile(`(?m)^package main\b`)

func (b block) isProgram() bool { return b.language == "go" && packageMain.MatchString(b.code) }

func blocksOf(t *testing.T, page string) (blocks []block) {
	text, err := os.ReadFile(filepath.Join(checkout, page))
	must(t, err)
	section, inside := "", false
	for i, line := range strings.Split(string(text), "\n") {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence:
			if inside = !inside; inside {
				blocks = append(blocks, block{line: i + 2, section: section, language: language})
			}
		case inside:
			blocks[len(blocks)-1].code += line + "\n"
		case strings.HasPrefix(line, "#"):
			section = strings.Trim(line, "# \r")
		}
	}
	return blocks
}

// goIn runs the go command in dir, and returns its standard output.
func goIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// installSteps returns the arguments of the "go mod" commands in the Install section,
// after those of "go mod init" if it leaves that to the reader.
func installSteps(t *testing.T, blocks []block) (steps [][]string) {
	root, err := filepath.Abs(checkout)
	must(t, err)
	for _, b := range blocks {
		for line := range strings.Lines(b.code) {
			if line, _, _ = strings.Cut(line, " #"); b.section == "Install" && strings.HasPrefix(line, "go mod ") {
				args := strings.Fields(line)[1:]
				for i := range args {
					args[i] = strings.ReplaceAll(args[i], "/path/to/ramjet", root)
				}
				steps = append(steps, args)
			}
		}
	}
	if len(steps) == 0 {
		t.Fatal(`the README has no "go mod" command under the heading Install`)
	}
	if steps[0][1] != "init" {
		steps = append([][]string{{"mod", "init", "example.com/hello"}}, steps...)
	}
	return steps
}

func TestReadmeProgramsBuildInANewModuleAndTheFirstServes(t *testing.T) {
	blocks, built := blocksOf(t, "README.md"), 0
	for _, b := range blocks {
		if !b.isProgram() {
			continue
		}
		// The port is held while the compiler runs, so that no other test takes it.
		dir, port := t.TempDir(), servertest.Listen(t)
		addr := port.Addr().String()
		code := strings.ReplaceAll(b.code, "127.0.0.1:8080", addr)
		must(t, os.WriteFile(filepath.Join(dir, "main.go"), fmt.Appendf(nil, "//line README.md:%d\n%s", b.line, code), 0o600))
		for _, args := range installSteps(t, blocks) {
			goIn(t, dir, args...)
		}
		goIn(t, dir, "build", "-o", "hello.exe")
		port.Close()
		if built++; built == 1 {
			if code == b.code {
				t.Fatalf("README.md:%d: the first program must listen on 127.0.0.1:8080", b.line)
			}
			expectGreeting(t, filepath.Join(dir, "hello.exe"), addr)
		}
	}
	if built == 0 {
		t.Error("the README has no program")
	}
}

func expectGreeting(t *testing.T, program, addr string) {
	cmd := exec.Command(program)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()

	client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	var resp *http.Response
	servertest.Eventually(t, "the program to answer", func() bool {
		resp, _ = client.Get("http://" + addr + "/hello/gopher")
		return resp != nil
	})
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusOK || !bytes.Contains(body, []byte("gopher")) {
		t.Errorf("got %s %s, %v; want 200 and the name", resp.Status, body, err)
	}
}

// The README's other Go blocks are statements or declarations. They may use Ramjet's public
// packages and fragmentImports without importing them, and use or redeclare what prelude has.
// Statements are in a function that returns an error.
const (
	fragmentImports = `bytes context crypto/tls encoding/json errors fmt io log log/slog net net/http net/http/httptest
		os os/signal strings syscall time github.com/prometheus/client_golang/prometheus/promhttp`
	prelude = `var (
		ctx     context.Context
		err     error
		logger  *slog.Logger
		mux     *http.ServeMux
		handler http.Handler
		srv     *ramjet.Server
		r       *ramjet.Router
		h       ramjet.Handler
		c       *ramjet.Context
	)`
)

var (
	unused = regexp.MustCompile(`^declared and not used|imported (as \w+ )?and not used$`)
	public = regexp.MustCompile(`(?m)^github.com/ramjet/ramjet(/client/\w+|/\w+)?$`)
)

func TestReadmeFragmentsTypeCheck(t *testing.T) { newChecker(t)("README.md", unused) }

// The manual's may also use names that they leave to the reader.
func TestManualFragmentsTypeCheck(t *testing.T) {
	pages, err := fs.Glob(os.DirFS(checkout), "docs/*.md")
	if must(t, err); len(pages) == 0 {
		t.Fatal("the manual has no pages")
	}
	check, excused := newChecker(t), regexp.MustCompile(unused.String()+`|^undefined: \w+$`)
	for _, page := range pages {
		check(page, excused)
	}
}

// newChecker returns a function that type-checks a page's fragments, but for the errors excused.
func newChecker(t *testing.T) func(page string, excused *regexp.Regexp) {
	packages := append(strings.Fields(fragmentImports), public.FindAllString(goIn(t, checkout, "list", "./..."), -1)...)
	fset := token.NewFileSet()
	compiled := importer.ForCompiler(fset, "gc", func(pkg string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(goIn(t, checkout, "list", "-export", "-f", "{{.Export}}", pkg)))
	})
	return func(page string, excused *regexp.Regexp) {
		for _, b := range blocksOf(t, page) {
			if b.language != "go" || b.isProgram() {
				continue
			}
			head := "package readme\n"
			for _, pkg := range packages {
				if strings.Contains(prelude+b.code, path.Base(pkg)+".") {
					head += fmt.Sprintf("import %q\n", pkg)
				}
			}
			code := fmt.Sprintf("\n//line %s:%d\n%s", page, b.line, b.code)
			file, err := parser.ParseFile(fset, "", head+prelude+"\nfunc _() error {"+code+"return nil }", 0)
			if err != nil {
				var declErr error
				if file, declErr = parser.ParseFile(fset, "", head+prelude+code, 0); declErr != nil {
					t.Errorf("neither statements (%v) nor declarations (%v)", err, declErr)
					continue
				}
			}
			config := types.Config{Importer: compiled, Error: func(err error) {
				if !excused.MatchString(err.(types.Error).Msg) {
					t.Error(err)
				}
			}}
			_, _ = config.Check("readme", fset, []*ast.File{file}, nil) // Error has had every fault
		}
	}
}
