package conformance

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var recordAPI = flag.Bool("record", false, "add what is new to api.txt")

const (
	apiModule = "github.com/ramjet/ramjet"
	apiFile   = "../api.txt"
)

func TestAPIIsAsRecorded(t *testing.T) {
	data, err := os.ReadFile(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	recorded := slices.DeleteFunc(strings.Split(strings.ReplaceAll(string(data), "\r", ""), "\n"), func(line string) bool { return line == "" })
	present := slices.Concat(exported(t), commandFlags(t))
	for _, line := range recorded {
		if !slices.Contains(present, line) {
			t.Errorf("removed or changed: %s", line)
		}
	}
	for _, line := range present {
		switch {
		case strings.Contains(line, "/internal/"):
			t.Errorf("names an internal type: %s", line)
		case foreign.MatchString(line) && !adapter.MatchString(line):
			t.Errorf("names another module's type: %s", line)
		case slices.Contains(recorded, line):
		case *recordAPI:
			recorded = append(recorded, line)
		default:
			t.Errorf("new, and for good once it is released; to record it, run go test -run API . -record in conformance: %s", line)
		}
	}
	if *recordAPI {
		slices.Sort(recorded)
		if err := os.WriteFile(apiFile, []byte(strings.Join(recorded, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

var (
	foreign = regexp.MustCompile(`\w\.(com|org|io)/`)
	adapter = regexp.MustCompile(`^ramjet/(http3|prometheus|redis):`)
)

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = "..", os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v", args[0], err)
	}
	return string(out)
}

// commandFlags returns a line for each flag of each command.
func commandFlags(t *testing.T) (lines []string) {
	help := func(args ...string) string { return goCommand(t, append([]string{"run", "./cmd/ramjet"}, args...)...) }
	for _, command := range regexp.MustCompile(`(?m)^  (\w+) `).FindAllStringSubmatch(help("--help"), -1) {
		for _, f := range regexp.MustCompile(`(?m)^  (--[\w-]+(?: [A-Z:]+)?)`).FindAllStringSubmatch(help(command[1], "--help"), -1) {
			lines = append(lines, fmt.Sprintf("command ramjet %s: %s", command[1], f[1]))
		}
	}
	return lines
}

// exported returns a line for each name, field and method of the public packages.
func exported(t *testing.T) (lines []string) {
	compiled, public := map[string]string{}, []string(nil)
	for line := range strings.Lines(goCommand(t, "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "./...")) {
		f := strings.SplitN(strings.TrimRight(line, "\r\n"), " ", 3)
		if compiled[f[0]] = f[2]; strings.HasPrefix(f[0], apiModule) && f[1] != "main" && !strings.Contains(f[0], "/internal/") {
			public = append(public, f[0])
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var renames []string // an internal type that has a public alias is known by that
	for _, path := range public {
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				if alias, ok := object.Type().(*types.Alias); ok && alias.Obj() == object {
					renames = append(renames, types.Unalias(alias).String(), alias.String())
				}
				for _, text := range describe(object) {
					lines = append(lines, path+": "+text)
				}
			}
		}
	}
	rename := strings.NewReplacer(renames...)
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(rename.Replace(line), apiModule, "ramjet")
	}
	return lines
}

func describe(object types.Object) []string {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, typeText(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, typeText(object.Type()))}
	case *types.Func:
		return []string{"func " + name + strings.TrimPrefix(typeText(object.Type()), "func")}
	}
	typ := types.Unalias(object.Type())
	lines := []string{fmt.Sprintf("type %s %s", name, typeText(typ.Underlying()))}
	if fields, ok := typ.Underlying().(*types.Struct); ok {
		lines[0] = "type " + name + " struct"
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), typeText(field.Type())))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		receiver, m := "*"+name, method.Obj()
		if types.NewMethodSet(typ).Lookup(m.Pkg(), m.Name()) != nil {
			receiver = name
		}
		if m.Exported() {
			lines = append(lines, fmt.Sprintf("method (%s) %s%s", receiver, m.Name(), strings.TrimPrefix(typeText(m.Type()), "func")))
		}
	}
	return lines
}

// typeText returns a type without the names of parameters, which may change. An interface is one line,
// since adding a method breaks those who implement it.
func typeText(t types.Type) string { return unnamed(t).String() }

func unnamed(t types.Type) types.Type {
	tuple := func(from *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range from.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	switch t := t.(type) {
	case *types.Signature:
		return types.NewSignatureType(nil, nil, nil, tuple(t.Params()), tuple(t.Results()), t.Variadic())
	case *types.Interface:
		var methods []*types.Func
		for m := range t.Methods() {
			methods = append(methods, types.NewFunc(token.NoPos, m.Pkg(), m.Name(), unnamed(m.Type()).(*types.Signature)))
		}
		return types.NewInterfaceType(methods, nil).Complete()
	}
	return t
}
