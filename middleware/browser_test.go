package middleware_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

func TestCORS(t *testing.T) {
	r := ramjet.NewRouter()
	api := r.Group("/api", middleware.CORS(middleware.CORSOptions{
		Origins: lines("https://a.test", "https://*.b.test"), Credentials: true, ExposeHeaders: lines("X-Total"), Headers: lines("*"),
	}), compress)
	api.GET("/list", text(large))
	api.GET("/private", text(""), middleware.BearerAuth(middleware.BearerAuthOptions{Tokens: map[string]string{"a": "b"}}))
	api.OPTIONS("/own", text("own"))
	r.Group("/open", middleware.CORS(middleware.CORSOptions{
		Origins: lines("*"), Methods: lines("put", "PATCH"), Headers: lines("X-A", "X-B"), MaxAge: -1,
	})).PUT("/item", text("put"))

	const allow, a = "Access-Control-Allow-", "Origin: https://a.test"
	asks := func(origin, method string) []string {
		return lines(origin, "Access-Control-Request-Method: "+method, "Access-Control-Request-Headers: authorization,x-a")
	}
	calls := []st.Call{
		{Send: "OPTIONS /api/private", Header: asks(a, "GET"), Status: 204, WantHeader: lines(
			allow+a, allow+"Credentials: true", allow+"Methods: GET", allow+"Headers: authorization,x-a", "Access-Control-Max-Age: 600",
			"Vary: Origin, Access-Control-Request-Method, Access-Control-Request-Headers",
		)},
		{Send: "OPTIONS /api/list", Header: asks("Origin: https://c.test", "GET"), Status: 204, WantHeader: lines(allow+"Origin: ", allow+"Methods: ")},
		{Send: "OPTIONS /api/own", Header: lines(a), Status: 200, Want: "own"},
		{Send: "GET /api/list", Header: lines(a, acceptGzip[0]), Status: 200, WantHeader: lines(
			allow+a, "Access-Control-Expose-Headers: X-Total", "Content-Encoding: gzip", "Vary: Origin, Accept-Encoding",
		)},
		{Send: "GET /api/list", Header: lines("Origin: https://x.y.b.test"), WantHeader: lines(allow + "Origin: https://x.y.b.test")},
		{Send: "GET /api/list", Status: 200, WantHeader: lines(allow+"Origin: ", "Vary: Origin, Accept-Encoding")},
		{Send: "GET /api/private", Header: lines(a), Status: 401, WantHeader: lines(allow + a)},
		{Send: "DELETE /api/list", Header: lines(a), Status: 405, WantHeader: lines(allow + a)},
		{Send: "OPTIONS /open/item", Header: asks(a, "PUT"), Status: 204, WantHeader: lines(
			allow+"Origin: *", allow+"Credentials: ", allow+"Methods: PUT, PATCH", allow+"Headers: X-A, X-B", "Access-Control-Max-Age: 0",
		)},
		{Send: "PUT /open/item", Status: 200, WantHeader: lines(allow+"Origin: *", "Vary: ")},
	}
	for _, origin := range lines("null", "http://a.test", "https://a.test:8443", "https://a.test.c.test", "https://b.test", "https://xb.test", "https://c.test/.b.test") {
		calls = append(calls, st.Call{Send: "GET /api/list", Header: lines("Origin: " + origin), Status: 200, WantHeader: lines(allow+"Origin: ", allow+"Credentials: ")})
	}
	st.CheckEverywhere(t, r, calls...)
}

func TestCrossOriginProtectionAgreesWithNetHTTP(t *testing.T) {
	oracle := http.NewCrossOriginProtection()
	if err := oracle.AddTrustedOrigin("https://friend.test"); err != nil {
		t.Fatal(err)
	}
	r := routerWith(middleware.CrossOriginProtection("https://friend.test"))
	var calls []st.Call
	for _, method := range lines("GET", "OPTIONS", "POST") {
		r.Handle(method, "/", text("done"))
		for _, site := range lines("", "same-origin", "same-site", "cross-site", "none") {
			for _, origin := range lines("", "null", "https://app.test", "https://app.test:1", "https://friend.test", "https://foe.test") {
				call := st.Call{Send: method + " /", Header: lines("Host: app.test", "Sec-Fetch-Site: "+site, "Origin: "+origin), Status: 200}
				if oracle.Check(&http.Request{Method: method, Host: "app.test", URL: new(url.URL), Header: http.Header{"Sec-Fetch-Site": {site}, "Origin": {origin}}}) != nil {
					call.Status = 403
				}
				calls = append(calls, call)
			}
		}
	}
	st.CheckEverywhere(t, r, calls...)
}

func TestSecurityHeaders(t *testing.T) {
	r := routerWith(middleware.SecurityHeaders(middleware.SecurityOptions{}))
	r.GET("/framed", func(c *ramjet.Context) error {
		c.SetHeader("X-Frame-Options", "SAMEORIGIN")
		return nil
	})
	st.CheckEverywhere(t, r,
		st.Call{Send: "GET /missing", Status: 404, WantHeader: lines(
			"X-Content-Type-Options: nosniff", "X-Frame-Options: DENY", "Content-Security-Policy: default-src 'self'; frame-ancestors 'none'",
			"Referrer-Policy: strict-origin-when-cross-origin", "Cross-Origin-Opener-Policy: same-origin", "Strict-Transport-Security: ",
		)},
		st.Call{Send: "GET /framed", WantHeader: lines("X-Frame-Options: SAMEORIGIN")},
	)
	own := middleware.SecurityOptions{ContentSecurityPolicy: "-", ReferrerPolicy: "no-referrer", HSTS: time.Hour, HSTSSubdomains: true}
	st.CheckEverywhere(t, routerWith(middleware.SecurityHeaders(own)), st.Call{Send: "GET /", WantHeader: lines(
		"Content-Security-Policy: ", "Referrer-Policy: no-referrer", "Strict-Transport-Security: max-age=3600; includeSubDomains",
	)})
}
