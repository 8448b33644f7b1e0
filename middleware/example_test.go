package middleware_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/middleware"
)

func Example() {
	r := ramjet.NewRouter()
	r.Use(
		middleware.RequestID(middleware.RequestIDOptions{}),
		middleware.AccessLog(slog.New(slog.DiscardHandler)),
		middleware.Recover(),
		middleware.SecurityHeaders(middleware.SecurityOptions{}),
		middleware.Compress(middleware.CompressOptions{}),
		middleware.ETag(),
	)
	r.GET("/report", func(c *ramjet.Context) error {
		return c.String(http.StatusOK, strings.Repeat("All is well.\n", 1000))
	})

	req := httptest.NewRequest("GET", "/report", nil)
	req.Header.Set("Accept-Encoding", "gzip, br")
	first := httptest.NewRecorder()
	r.ServeHTTP(first, req)
	fmt.Println(first.Code, first.Header().Get("Content-Encoding"))

	req.Header.Set("If-None-Match", first.Header().Get("ETag"))
	second := httptest.NewRecorder()
	r.ServeHTTP(second, req)
	fmt.Println(second.Code)
	// Output:
	// 200 br
	// 304
}

func ExampleCORS() {
	r := ramjet.NewRouter()
	api := r.Group("/api", middleware.CORS(middleware.CORSOptions{Origins: []string{"https://*.example.com"}}))
	api.DELETE("/notes/{id}", func(c *ramjet.Context) error { return c.String(http.StatusOK, "deleted") })

	preflight := httptest.NewRequest("OPTIONS", "/api/notes/7", nil)
	preflight.Header.Set("Origin", "https://app.example.com")
	preflight.Header.Set("Access-Control-Request-Method", "DELETE")
	w := httptest.NewRecorder()
	r.ServeHTTP(w, preflight)
	fmt.Println(w.Code, w.Header().Get("Access-Control-Allow-Origin"), w.Header().Get("Access-Control-Allow-Methods"))
	// Output: 204 https://app.example.com DELETE
}

func ExampleBearerAuth() {
	r := ramjet.NewRouter()
	r.Use(middleware.BearerAuth(middleware.BearerAuthOptions{Tokens: map[string]string{"billing": "token-of-billing"}}))
	r.GET("/me", func(c *ramjet.Context) error {
		return c.String(http.StatusOK, middleware.Subject(c.Context())+"\n")
	})

	for _, token := range []string{"token-of-billing", "a-guess"} {
		req, w := httptest.NewRequest("GET", "/me", nil), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+token)
		r.ServeHTTP(w, req)
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 billing
	// 401 Unauthorized
}

func ExampleRateLimit() {
	r := ramjet.NewRouter()
	r.POST("/login", func(c *ramjet.Context) error { return c.String(http.StatusOK, "welcome") },
		middleware.RateLimit(middleware.RateLimitOptions{Rate: 1.0 / 60, Burst: 2}))

	for range 3 {
		w := httptest.NewRecorder()
		r.ServeHTTP(w, httptest.NewRequest("POST", "/login", nil))
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 200
	// 429
}

func ExampleTimeout() {
	r := ramjet.NewRouter()
	r.GET("/slow", func(c *ramjet.Context) error {
		<-c.Context().Done()
		return c.String(http.StatusOK, "too late")
	}, middleware.Timeout(10*time.Millisecond))

	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest("GET", "/slow", nil))
	fmt.Print(w.Code, " ", w.Body)
	// Output: 503 the request took too long
}

func ExampleTrustProxies() {
	r := ramjet.NewRouter()
	r.Use(middleware.TrustProxies(middleware.ProxyOptions{Proxies: []string{"10.0.0.0/8"}}))
	r.GET("/", func(c *ramjet.Context) error { return c.String(http.StatusOK, middleware.ClientIP(c)) })

	req, w := httptest.NewRequest("GET", "/", nil), httptest.NewRecorder()
	req.RemoteAddr = "10.0.0.5:41000"
	req.Header.Set("X-Forwarded-For", "192.0.2.66, 203.0.113.9") // the client made the first up
	r.ServeHTTP(w, req)
	fmt.Println(w.Body)
	// Output: 203.0.113.9
}
