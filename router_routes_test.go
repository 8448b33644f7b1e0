package ramjet_test

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
)

// showRoute answers with the matched pattern and the named parameters.
func showRoute(params ...string) ramjet.Handler {
	return func(c *ramjet.Context) error {
		s := c.Route()
		for _, name := range params {
			s += fmt.Sprintf(" %s=%s", name, c.Param(name))
		}
		return c.String(http.StatusOK, s)
	}
}

// traceAs adds name to the response's Trace header on the way in.
func traceAs(name string) ramjet.Middleware {
	return func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error {
			c.AddHeader("Trace", name)
			return next(c)
		}
	}
}

func TestRouterPatternsMatchExactly(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/", showRoute())
	r.GET("/plain", showRoute("absent"))
	r.GET("/dir/", showRoute())
	r.GET("/users/{id}", showRoute("id"))
	r.GET("/users/{id}/posts", showRoute("id"))
	r.GET("/files/{rest...}", showRoute("rest"))
	r.GET("/colon/:id", showRoute("id"))
	r.GET("/star/*rest", showRoute("rest"))
	checkCalls(t, r, []routerCall{
		{send: "GET /", status: 200, want: "/"},
		{send: "GET /?q=1", status: 200, want: "/"},
		{send: "GET /other", status: 404},
		{send: "GET /plain", status: 200, want: "/plain absent="},
		{send: "GET /plain/", status: 404},
		{send: "GET /plainer", status: 404},
		{send: "GET /PLAIN", status: 404},
		{send: "GET //plain", status: 404},
		{send: "GET /dir/", status: 200, want: "/dir/"},
		{send: "GET /dir", status: 404},
		{send: "GET /dir/below", status: 404},
		{send: "GET /users/7", status: 200, want: "/users/{id} id=7"},
		{send: "GET /users/7?next=/posts", status: 200, want: "/users/{id} id=7"},
		{send: "GET /users/7/", status: 404},
		{send: "GET /users/", status: 404},
		{send: "GET /users//posts", status: 404},
		{send: "GET /files/a/b/", status: 200, want: "/files/{rest...} rest=a/b/"},
		{send: "GET /files/", status: 200, want: "/files/{rest...} rest="},
		{send: "GET /files", status: 404},
		{send: "GET /colon/7", status: 200, want: "/colon/:id id=7"},
		{send: "GET /colon/", status: 404},
		{send: "GET /star/a/b", status: 200, want: "/star/*rest rest=a/b"},
		{send: "GET /star/", status: 200, want: "/star/*rest rest="},
	})
}

func TestRouterPrefersStaticThenParameterThenRest(t *testing.T) {
	routes := [][]string{
		{"/a/new"},
		{"/a/new/form"},
		{"/a/{id}", "id"},
		{"/a/{name}/edit", "name", "id"},
		{"/a/{x}/{y}/end", "x", "y"},
		{"/a/{rest...}", "rest", "x"},
	}
	for _, order := range []string{"forwards", "backwards"} {
		r := ramjet.NewRouter()
		for _, route := range routes {
			r.GET(route[0], showRoute(route[1:]...))
		}
		slices.Reverse(routes)
		t.Run(order, func(t *testing.T) {
			checkCalls(t, r, []routerCall{
				{send: "GET /a/new", status: 200, want: "/a/new"},
				{send: "GET /a/newer", status: 200, want: "/a/{id} id=newer"},
				{send: "GET /a/ne", status: 200, want: "/a/{id} id=ne"},
				{send: "GET /a/new/form", status: 200, want: "/a/new/form"},
				{send: "GET /a/new/edit", status: 200, want: "/a/{name}/edit name=new id="},
				{send: "GET /a/new/form/end", status: 200, want: "/a/{x}/{y}/end x=new y=form"},
				{send: "GET /a/new/form/other", status: 200, want: "/a/{rest...} rest=new/form/other x="},
				{send: "GET /a/", status: 200, want: "/a/{rest...} rest= x="},
			})
		})
	}
}

func TestRouterHoldsManyParameters(t *testing.T) {
	names := strings.Split("abcdefghijklmnopqrst", "")
	r := ramjet.NewRouter()
	r.GET("/:"+strings.Join(names, "/:"), func(c *ramjet.Context) error {
		return c.String(http.StatusOK, c.Param("a")+c.Param("j")+c.Param("t"))
	})
	checkCalls(t, r, []routerCall{{send: "GET /" + strings.ToUpper(strings.Join(names, "/")), status: 200, want: "AJT"}})
}

func TestRouterSplitsBeforeItDecodes(t *testing.T) {
	show := func(c *ramjet.Context) error {
		return c.String(http.StatusOK, c.Route()+"|"+c.Param("key")+"|"+c.Path())
	}
	r := ramjet.NewRouter()
	for _, pattern := range []string{"/{key}", "/a/b", "/café", "/files/{key...}"} {
		r.GET(pattern, show)
	}
	checkCalls(t, r, []routerCall{
		{send: "GET /It's%20great", status: 200, want: "/{key}|It's great|/It's great"},
		{send: "GET /a%2Fb", status: 200, want: "/{key}|a/b|/a/b"},
		{send: "GET /a%2fb", status: 200, want: "/{key}|a/b|/a/b"},
		{send: "GET /a%2Fb|c", status: 200, want: "/{key}|a/b|c|/a/b|c"},
		{send: "GET /a%252Fb", status: 200, want: "/{key}|a%2Fb|/a%2Fb"},
		{send: "GET /100%25", status: 200, want: "/{key}|100%|/100%"},
		{send: "GET /a+b%3Fc", status: 200, want: "/{key}|a+b?c|/a+b?c"},
		{send: "GET /%61/%62", status: 200, want: "/a/b||/a/b"},
		{send: "GET /caf%C3%A9", status: 200, want: "/café||/café"},
		{send: "GET /files/a%20b/%2541", status: 200, want: "/files/{key...}|a b/%41|/files/a b/%41"},
		{send: "GET http://app.test/a/b", status: 200, want: "/a/b||/a/b"},
	})
	onEveryServer(t, func(_ *testing.T, serve routerServe) {
		if p := serve(r); !p.speaksHTTP1() {
			p.check(routerCall{send: "GET /bad%zz", cut: true})
		} else {
			p.check(routerCall{send: "GET /bad%zz", status: 400}) // each server has its own words
		}
	})
}

func TestRouterDispatchesOnMethod(t *testing.T) {
	r := ramjet.NewRouter()
	var calls []routerCall
	for method, register := range map[string]func(string, ramjet.Handler, ...ramjet.Middleware){
		"GET": r.GET, "POST": r.POST, "PUT": r.PUT, "PATCH": r.PATCH, "DELETE": r.DELETE, "HEAD": r.HEAD, "OPTIONS": r.OPTIONS,
		"PURGE": func(pattern string, h ramjet.Handler, mw ...ramjet.Middleware) { r.Handle("PURGE", pattern, h, mw...) },
	} {
		register("/all", showRoute(), traceAs(method))
		calls = append(calls, routerCall{send: method + " /all", status: 200, wantHeader: []string{"Trace: " + method}})
	}
	r.GET("/read", func(c *ramjet.Context) error { return c.String(http.StatusOK, c.Method()+" body") })
	r.POST("/write", showRoute())
	r.GET("/users/new", showRoute())
	r.DELETE("/users/{id}", showRoute("id"))
	checkCalls(t, r, append(calls, []routerCall{
		{send: "HEAD /read", status: 200, wantHeader: []string{"Content-Length: 9"}},
		{send: "POST /read", status: 405, wantHeader: []string{"Allow: GET, HEAD, OPTIONS"}},
		{send: "get /read", status: 405},
		{send: "HEAD /write", status: 405, wantHeader: []string{"Allow: OPTIONS, POST"}},
		{send: "OPTIONS /read", status: 204, wantHeader: []string{"Allow: GET, HEAD, OPTIONS"}},
		{send: "OPTIONS /nowhere", status: 404, wantHeader: []string{"Allow: "}},
		{send: "DELETE /users/new", status: 200, want: "/users/{id} id=new"},
		{send: "PUT /users/new", status: 405, wantHeader: []string{"Allow: DELETE, GET, HEAD, OPTIONS"}},
		{send: "PUT /users/7", status: 405, wantHeader: []string{"Allow: DELETE, OPTIONS"}},
	}...))
}

func TestRouterRunsMiddlewareFromTheOutsideIn(t *testing.T) {
	r := ramjet.NewRouter()
	r.Use(traceAs("root1"), traceAs("root2"))
	api := r.Group("/api", traceAs("api1"))
	api.Use(traceAs("api2"))
	one, two := api.Group("/one/{tenant}", traceAs("one")), api.Group("/two", traceAs("two"))
	one.GET("/items/{id}", showRoute("tenant", "id"), traceAs("route1"), traceAs("route2"))
	two.GET("/items", showRoute())
	r.GET("/api/open", showRoute())
	checkCalls(t, r, []routerCall{
		{send: "GET /api/one/t/items/7", status: 200, want: "/api/one/{tenant}/items/{id} tenant=t id=7", wantHeader: []string{"Trace: root1, root2, api1, api2, one, route1, route2"}},
		{send: "GET /api/two/items", status: 200, want: "/api/two/items", wantHeader: []string{"Trace: root1, root2, api1, api2, two"}},
		{send: "GET /api/open", status: 200, wantHeader: []string{"Trace: root1, root2"}},
		{send: "POST /api/open", status: 405, wantHeader: []string{"Trace: root1, root2"}},
		{send: "OPTIONS /api/open", status: 204, wantHeader: []string{"Trace: root1, root2"}},
		{send: "GET /api/two/none", status: 404, wantHeader: []string{"Trace: root1, root2"}},
		{send: "POST /api/one/t/items/7", status: 405, wantHeader: []string{"Trace: root1, root2, api1, api2, one"}},
		{send: "OPTIONS /api/one/t/items/7", status: 204, wantHeader: []string{"Trace: root1, root2, api1, api2, one"}},
	})
}

func TestRouterMountsWholeSegmentsWithoutStripping(t *testing.T) {
	named := func(name string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, name, " ", r.Method, " ", r.URL.RequestURI())
		})
	}
	inner := ramjet.NewRouter()
	inner.GET("/sub/{id}", showRoute("id"))

	r := ramjet.NewRouter()
	r.Use(traceAs("root"))
	r.Mount("/old", named("old"))
	r.Mount("/sub", inner)
	r.GET("/old/moved", showRoute())
	r.Group("/v1", traceAs("group")).Mount("/app", named("app"))
	checkCalls(t, r, []routerCall{
		{send: "GET /old", status: 200, want: "old GET /old", wantHeader: []string{"Trace: root"}},
		{send: "GET /old/", status: 200, want: "old GET /old/"},
		{send: "PURGE /old/a%2Fb/c?q=1", status: 200, want: "old PURGE /old/a%2Fb/c?q=1"},
		{send: "OPTIONS /old/a", status: 200, want: "old OPTIONS /old/a"},
		{send: "GET /older", status: 404},
		{send: "GET /old%2Fa", status: 404},
		{send: "GET /old/moved", status: 200, want: "/old/moved"},
		{send: "POST /old/moved", status: 200, want: "old POST /old/moved"},
		{send: "GET /v1/app/a", status: 200, want: "app GET /v1/app/a", wantHeader: []string{"Trace: root, group"}},
		{send: "GET /sub/7", status: 200, want: "/sub/{id} id=7"},
		{send: "GET /sub/7/8", status: 404},
	})
}

func TestRouterGivesWrappedHandlersPatternAndPathValues(t *testing.T) {
	show := ramjet.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Pattern, "|", r.PathValue("id"), "|", r.PathValue("rest"))
	}))
	r := ramjet.NewRouter()
	r.GET("/users/{id}/{rest...}", show)
	r.Group("/v1").GET("/:id/*rest", show, ramjet.WrapMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Seen", r.Pattern+"|"+r.PathValue("id"))
			next.ServeHTTP(w, r)
		})
	}))
	checkCalls(t, r, []routerCall{
		{send: "GET /users/a%2Fb/c/d%20e", status: 200, want: "/users/{id}/{rest...}|a/b|c/d e"},
		{send: "GET /v1/7/x", status: 200, want: "/v1/:id/*rest|7|x", wantHeader: []string{"Seen: /v1/:id/*rest|7"}},
	})
}

// routerPanic returns the text of f's panic, if any.
func routerPanic(f func()) (text string) {
	defer func() {
		if v := recover(); v != nil {
			text = fmt.Sprint(v)
		}
	}()
	f()
	return ""
}

func TestRouterPanicNamesBothPlacesOfAConflict(t *testing.T) {
	var places []string
	// here notes the line of the call that it is an argument to.
	here := func() ramjet.Middleware {
		_, _, line, _ := runtime.Caller(1)
		places = append(places, fmt.Sprint("router_routes_test.go:", line))
		return traceAs("")
	}
	h := showRoute()
	for name, register := range map[string]func(*ramjet.Router){
		"same pattern": func(r *ramjet.Router) {
			r.GET("/a", h, here())
			r.Handle("GET", "/a", h, here())
		},
		"parameter renamed": func(r *ramjet.Router) {
			r.GET("/a/{id}", h, here())
			r.GET("/a/:name", h, here())
		},
		"rest renamed": func(r *ramjet.Router) {
			r.PUT("/a/{rest...}", h, here())
			r.PUT("/a/*path", h, here())
		},
		"through a group": func(r *ramjet.Router) {
			r.POST("/a/b", h, here())
			r.Group("/a").POST("/b", h, here())
		},
		"Use after a route": func(r *ramjet.Router) {
			r.GET("/a", h, here())
			r.Use(here())
		},
		"Use after a group's route": func(r *ramjet.Router) {
			r.Group("/a").GET("/b", h, here())
			r.Use(here())
		},
		"a group's Use after its route": func(r *ramjet.Router) {
			g := r.Group("/a")
			g.GET("/b", h, here())
			g.Use(here())
		},
	} {
		places = nil
		text := routerPanic(func() { register(ramjet.NewRouter()) })
		if len(places) != 2 || !strings.Contains(text, places[0]) || !strings.Contains(text, places[1]) {
			t.Errorf("%s: panic %q does not name %v", name, text, places)
		}
	}
}

func TestRouterLetsANewGroupUseMiddlewareAfterOtherRoutes(t *testing.T) {
	r := ramjet.NewRouter()
	r.GET("/a", showRoute())
	g := r.Group("/g")
	g.Use(traceAs("group"))
	g.GET("/b", showRoute())
	checkCalls(t, r, []routerCall{
		{send: "GET /a", status: 200, wantHeader: []string{"Trace: "}},
		{send: "GET /g/b", status: 200, wantHeader: []string{"Trace: group"}},
	})
}

func TestRouterPanicNamesAMalformedPattern(t *testing.T) {
	for _, pattern := range []string{
		"", "users", "GET /users", "/{", "/{id", "/id}", "/{}", "/{...}", "/:", "/a{id}", "/{id}b",
		"/{a}{b}", "/{id}/{id}", "/{rest...}/more", "/*rest/more",
	} {
		text := routerPanic(func() { ramjet.NewRouter().GET(pattern, showRoute()) })
		if !strings.Contains(text, pattern) || !strings.Contains(text, "router_routes_test.go:") {
			t.Errorf("pattern %q: panic %q does not name it and its place", pattern, text)
		}
	}
}
