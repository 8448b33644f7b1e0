package route

import (
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/internal/message"
)

// A reference is a route that is matched by itself, from its text.
type reference struct {
	method, text string
	prefix       bool
}

var (
	paramPart = regexp.MustCompile(`^(:[\pL\p{Nd}_-]+|\{[\pL\p{Nd}_-]+\})$`)
	restPart  = regexp.MustCompile(`^(\*[\pL\p{Nd}_-]+|\{[\pL\p{Nd}_-]+\.\.\.\})$`)
)

func decoded(s string) string {
	s, _ = url.PathUnescape(s)
	return s
}

// match returns the parameters, and a rank that sorts the better match first.
func (r *reference) match(method, path string) (rank string, params []string, ok bool) {
	preference := slices.Index([]string{method, r.method}, r.method)
	if preference == 1 && r.method != AnyMethod && (r.method != "GET" || method != "HEAD") || !strings.HasPrefix(path, "/") {
		return "", nil, false
	}
	last := "01"[preference:][:1]
	parts, left := strings.Split(r.text, "/")[1:], strings.Split(path, "/")[1:]
	if r.prefix && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	for _, part := range parts {
		switch {
		case len(left) == 0:
			return "", nil, false
		case restPart.MatchString(part):
			return rank + "c" + last, append(params, strings.Join(left, "/")), true
		case paramPart.MatchString(part) && left[0] != "":
			rank, params = rank+"b", append(params, left[0])
		case !paramPart.MatchString(part) && decoded(part) == decoded(left[0]):
			rank += "a"
		default:
			return "", nil, false
		}
		left = left[1:]
	}
	if !r.prefix {
		return rank + last, params, len(left) == 0
	}
	leaves := len(parts) > 0 && slices.Contains(strings.Split(decoded(strings.Join(left, "/")), "/"), "..")
	return rank + "d" + last, params, !leaves
}

// checkRoutes compares a Tree with trying every route. routes has one a line: a
// method, which is empty for any, a space and a pattern, with ">" before a prefix.
// It reports whether one matched.
func checkRoutes(t *testing.T, routes, method, path string) bool {
	var tree Tree[reference]
	var best *reference
	var bestRank string
	var bestParams, methods []string
	names := map[*reference]int{}
	for line := range strings.SplitSeq(routes, "\n") {
		r := new(reference)
		r.method, r.text, _ = strings.Cut(line, " ")
		parse := Parse
		if r.text, r.prefix = strings.CutPrefix(r.text, ">"); r.prefix {
			parse = ParsePrefix
		}
		pattern, err := parse(r.text)
		if err != nil {
			continue
		}
		rank, params, ok := r.match(method, path)
		if earlier := tree.Add(r.method, pattern, r); earlier != nil {
			if itsRank, _, _ := earlier.match(method, path); itsRank != rank {
				t.Fatalf("%+v is taken for a duplicate of %+v", r, earlier)
			}
			continue
		}
		names[r] = len(pattern.Names)
		// Of GET and any method, the later serves HEAD.
		if ok && (best == nil || rank <= bestRank) {
			best, bestRank, bestParams = r, rank, params
		}
		if _, _, ok := r.match(r.method, path); ok {
			methods = append(methods, r.method)
		}
	}

	var m Match[reference]
	found := tree.Find(&m, method, path)
	var params, visited []string
	for _, span := range m.Params {
		params = append(params, path[span.Start:span.End])
	}
	if found != best || !slices.Equal(params, bestParams) || len(params) != names[found] {
		t.Fatalf("%s %s in %q: got %+v with %q, want %+v with %q", method, path, routes, found, params, best, bestParams)
	}
	tree.Each(path, func(method string, _ *reference) { visited = append(visited, method) })
	slices.Sort(visited)
	if slices.Sort(methods); !slices.Equal(visited, methods) {
		t.Fatalf("%s in %q has the methods %q, want %q", path, routes, visited, methods)
	}
	return found != nil
}

func FuzzRoutes(f *testing.F) {
	const routes = "GET /\nGET /a/b/c\nPUT /a/:x/d\nGET /{y}/b/{z...}\nHEAD /a/*z\n >/a/\n >/m/{é}\nGET /%61%2Fb\n >/"
	for _, path := range []string{"/", "/a/b/c", "/a/%62/d", "/a%2fb", "/a", "/m/1/%2e./x", "/q/b/", "//", "*"} {
		f.Add(routes, "GET", path)
		f.Add(routes, "HEAD", path)
	}
	f.Add("GET /1\nGET /2\nGET /3\nGET /4\nGET /5\nGET /6\nGET /7\nGET /8\nGET /9\nGET /10\nGET /1", "GET", "/10")
	f.Add("GET a\nGET /{\nGET /:\nGET /a?b\nGET /%z\nGET /*a/b\nGET /:a/:a\n >/*a\nGET /{...}\nGET /a{b}", "GET", "/a")
	f.Fuzz(func(t *testing.T, routes, method, path string) {
		if message.IsToken(method) && message.ValidEscapes(path) { // a server refuses the others
			checkRoutes(t, routes, method, path)
		}
	})
}

func TestRandomTreesMatchAsTheReferenceDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	matched := 0
	for range 5000 {
		var routes, path string
		for range random.IntN(20) {
			routes += "\n" + pick("GET ", "GET ", "HEAD ", "PUT ", " ", " >")
			for depth := range 1 + random.IntN(3) {
				name := "xyz"[depth:]
				routes += "/" + pick("a", "b", "%61", "", "a%2Fb", ":"+name, "{"+name+"}", "*"+name)
			}
		}
		for range 1 + random.IntN(4) {
			path += "/" + pick("a", "a", "b", "%62", "", "a%2fb", "..", "%2e%2e%2f", "c")
		}
		if checkRoutes(t, routes, pick("GET", "HEAD", "PUT"), path) {
			matched++
		}
	}
	if matched < 1000 {
		t.Errorf("only %d paths matched", matched)
	}
}
