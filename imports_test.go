package ramjet_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ramjet/ramjet"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestRootNeedsOnlyStandardAndX(t *testing.T) {
	for _, path := range goList(t, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".") {
		if !strings.HasPrefix(path, module) && !strings.HasPrefix(path, "golang.org/x/") {
			t.Errorf("the root package compiles %s", path)
		}
	}
}

var layers = []string{"client/breaker", "client/cache", "client/coalesce", "client/ratelimit", "client/retry"}

// Each package may import only these others of the module.
var allowedImports = map[string][]string{
	"internal/race":         {},
	"internal/view":         {},
	"internal/engine":       {"internal/race"},
	"internal/message":      {"internal/view"},
	"internal/h1":           {"internal/message"},
	"internal/hpack":        {"internal/message", "internal/view"},
	"internal/h2":           {"internal/hpack", "internal/message", "internal/view"},
	"internal/wire":         {"internal/h1"},
	"internal/transport":    {"internal/engine", "internal/h1", "internal/h2", "internal/layer", "internal/message", "internal/wire"},
	"internal/table":        {},
	"internal/bucket":       {"internal/table"},
	"internal/cachecontrol": {"internal/message"},
	"internal/layer":        {"internal/message"},
	"client/breaker":        {"internal/layer", "internal/table"},
	"client/cache":          {"internal/cachecontrol", "internal/layer", "internal/message"},
	"client/coalesce":       {"internal/cachecontrol", "internal/layer", "internal/message"},
	"client/ratelimit":      {"internal/bucket", "internal/layer", "internal/table"},
	"client/retry":          {"internal/cachecontrol", "internal/layer", "internal/table"},
	"client":                append([]string{"internal/h2", "internal/layer", "internal/message", "internal/transport"}, layers...),
	"redis":                 {"client/cache", "client/ratelimit", "internal/bucket"},
	"prometheus":            {"", "client", "internal/exchange", "internal/message"},
	"internal/gateway":      append([]string{"client", "internal/layer", "internal/message"}, layers...),
	"internal/route":        {"internal/message"},
	"internal/exchange":     {"internal/message", "internal/view"},
	"internal/server":       {"internal/engine", "internal/exchange", "internal/h1", "internal/h2", "internal/message", "internal/wire"},
	"": {
		"internal/engine", "internal/exchange", "internal/filter", "internal/message", "internal/race",
		"internal/route", "internal/server", "internal/view",
	},
	"internal/filter": {"internal/message"},
	"files":           {"", "internal/message"},
	"middleware": {
		"", "client/ratelimit", "internal/bucket", "internal/exchange", "internal/filter", "internal/message",
		"internal/origin", "internal/server", "internal/view",
	},
	"internal/origin":     {"internal/message"},
	"internal/ws":         {"internal/message"},
	"websocket":           {"", "internal/exchange", "internal/layer", "internal/message", "internal/origin", "internal/ws"},
	"sse":                 {""},
	"http3":               {"", "client", "internal/cachecontrol", "internal/layer", "internal/message", "internal/server", "internal/table"},
	"examples/chat":       {"", "sse", "websocket"},
	"internal/redistest":  {},
	"internal/soak":       {},
	"internal/servertest": {"", "http3"},
	"internal/layertest":  {"internal/layer"},
	"cmd/ramjet":          append([]string{"", "client", "files", "http3", "internal/gateway", "middleware", "prometheus", "redis"}, layers...),
	"examples/api":        {"", "client", "client/cache", "client/retry", "middleware", "prometheus"},
}

// What a package must not import because it would be doing another's job.
var forbiddenImports = map[string][]string{
	"internal/engine": {"net/http"},
	"internal/h1":     {"net", "os", "sync", "time"},
	"internal/hpack":  {"net", "os", "sync", "time"},
	"internal/h2":     {"net", "os", "sync"},
	"internal/ws":     {"io", "net", "os", "sync", "time"},
}

func TestImportsRunOneWay(t *testing.T) {
	short := func(path string) string { return strings.TrimPrefix(strings.TrimPrefix(path, module), "/") }
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		name := short(paths[0])
		allowed, known := allowedImports[name]
		if !known {
			t.Errorf("%s has no place in allowedImports", paths[0])
		}
		for _, path := range paths[1:] {
			if strings.HasPrefix(path, module) && !slices.Contains(allowed, short(path)) ||
				slices.Contains(forbiddenImports[name], path) ||
				path == "unsafe" && name != "internal/view" && name != "internal/engine" {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}
