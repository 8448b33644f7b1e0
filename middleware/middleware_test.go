package middleware_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/middleware"
)

// large is worth compressing.
var large = strings.Repeat("All work and no play. ", 500)

func text(s string) ramjet.Handler {
	return func(c *ramjet.Context) error { return c.String(http.StatusOK, s) }
}

func routerWith(mw ...ramjet.Middleware) *ramjet.Router {
	r := ramjet.NewRouter()
	r.Use(mw...)
	return r
}

func lines(s ...string) []string { return s }

// passThrough is wrapped middleware that substitutes a writer of its own.
var passThrough = ramjet.WrapMiddleware(func(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(foreignWriter{w}, r) })
})

type foreignWriter struct{ http.ResponseWriter }

func (w foreignWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestBadOptionNamesItself(t *testing.T) {
	type (
		basic    = middleware.BasicAuthOptions
		bearer   = middleware.BearerAuthOptions
		compress = middleware.CompressOptions
		cors     = middleware.CORSOptions
		proxy    = middleware.ProxyOptions
		rate     = middleware.RateLimitOptions
		security = middleware.SecurityOptions
		pairs    = map[string]string
	)
	site, users := lines("https://a.test"), pairs{"ann": "hunter2"}
	for name, builds := range map[string][]func(){
		"BasicAuthOptions": {
			func() { middleware.BasicAuth(basic{}) },
			func() {
				middleware.BasicAuth(basic{Users: users, Verify: func(context.Context, string, string) (bool, error) { return true, nil }})
			},
		},
		"BasicAuthOptions.Users": {
			func() { middleware.BasicAuth(basic{Users: pairs{"a:b": "hunter2"}}) },
			func() { middleware.BasicAuth(basic{Users: pairs{"": "hunter2"}}) },
			func() { middleware.BasicAuth(basic{Users: pairs{"ann": ""}}) },
		},
		"BasicAuthOptions.Realm": {func() { middleware.BasicAuth(basic{Users: users, Realm: `a"`}) }},
		"BearerAuthOptions":      {func() { middleware.BearerAuth(bearer{}) }},
		"BearerAuthOptions.Tokens": {
			func() { middleware.BearerAuth(bearer{Tokens: pairs{"ann": ""}}) },
			func() { middleware.BearerAuth(bearer{Tokens: pairs{"ann": "hunter2\n"}}) },
			func() { middleware.BearerAuth(bearer{Tokens: pairs{"ann": "hunter2", "bob": "hunter2"}}) },
		},
		"BearerAuthOptions.Realm":   {func() { middleware.BearerAuth(bearer{Tokens: users, Realm: "a\n"}) }},
		"BodyLimit's n":             {func() { middleware.BodyLimit(-1) }},
		"CompressOptions.MinSize":   {func() { middleware.Compress(compress{MinSize: -1}) }},
		"CompressOptions.Encodings": {func() { middleware.Compress(compress{Encodings: lines("deflate")}) }},
		"CompressOptions.Types": {
			func() { middleware.Compress(compress{Types: lines("json")}) },
			func() { middleware.Compress(compress{Types: lines("text/*")}) },
		},
		"ConcurrencyLimit's n": {func() { middleware.ConcurrencyLimit(0) }},
		"CORSOptions.Origins": {
			func() { middleware.CORS(cors{}) },
			func() { middleware.CORS(cors{Origins: lines("a.test")}) },
			func() { middleware.CORS(cors{Origins: lines("https://a.test/")}) },
		},
		"CORSOptions.Credentials": {
			func() { middleware.CORS(cors{Origins: lines("*"), Credentials: true}) },
			func() { middleware.CORS(cors{Origins: lines("null"), Credentials: true}) },
		},
		"CORSOptions.Methods": {func() { middleware.CORS(cors{Origins: site, Methods: lines("GET, PUT")}) }},
		"CORSOptions.Headers": {func() { middleware.CORS(cors{Origins: site, Headers: lines("")}) }},
		"CORSOptions.ExposeHeaders": {
			func() { middleware.CORS(cors{Origins: site, ExposeHeaders: lines("a b")}) },
			func() { middleware.CORS(cors{Origins: site, ExposeHeaders: lines("*"), Credentials: true}) },
		},
		"CrossOriginProtection's trusted": {
			func() { middleware.CrossOriginProtection("a.test") },
			func() { middleware.CrossOriginProtection("*") },
		},
		"Deadline's d":         {func() { middleware.Deadline(0) }},
		"Timeout's d":          {func() { middleware.Timeout(-1) }},
		"Readiness's checks":   {func() { middleware.Readiness(nil) }},
		"ProxyOptions.Header":  {func() { middleware.TrustProxies(proxy{Header: "X Real"}) }},
		"ProxyOptions.Proxies": {func() { middleware.TrustProxies(proxy{Proxies: lines("10.0.0.0/33")}) }},
		"RateLimitOptions.Rate": {
			func() { middleware.RateLimit(rate{}) },
			func() { middleware.RateLimit(rate{Rate: math.NaN()}) },
		},
		"RateLimitOptions.Burst":                  {func() { middleware.RateLimit(rate{Rate: 1, Burst: -1}) }},
		"RequestIDOptions.Header":                 {func() { middleware.RequestID(middleware.RequestIDOptions{Header: "a:"}) }},
		"SecurityOptions.HSTS":                    {func() { middleware.SecurityHeaders(security{HSTS: 31536000}) }},
		"SecurityOptions.HSTSSubdomains":          {func() { middleware.SecurityHeaders(security{HSTSSubdomains: true}) }},
		"SecurityOptions.ContentSecurityPolicy":   {func() { middleware.SecurityHeaders(security{ContentSecurityPolicy: "a\nb"}) }},
		"SecurityOptions.FrameOptions":            {func() { middleware.SecurityHeaders(security{FrameOptions: "\x00"}) }},
		"SecurityOptions.ReferrerPolicy":          {func() { middleware.SecurityHeaders(security{ReferrerPolicy: "\r"}) }},
		"SecurityOptions.CrossOriginOpenerPolicy": {func() { middleware.SecurityHeaders(security{CrossOriginOpenerPolicy: "\n"}) }},
	} {
		for i, build := range builds {
			func() {
				defer func() {
					if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "middleware: "+name+" ") || strings.Contains(got, "hunter2") {
						t.Errorf("%s, case %d: got %q, want a panic with its name and no secret", name, i, got)
					}
				}()
				build()
			}()
		}
	}
}
