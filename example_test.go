package ramjet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/ramjet/ramjet"
)

func Example() {
	r := ramjet.NewRouter()
	r.GET("/hello/{name}", func(c *ramjet.Context) error {
		return c.JSON(http.StatusOK, map[string]string{"hello": c.Param("name")})
	})

	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	srv := &ramjet.Server{Handler: r}
	go func() {
		if err := srv.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()

	resp, err := http.Get("http://" + ln.Addr().String() + "/hello/world")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", body)

	if err := srv.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: {"hello":"world"}
}

func ExampleRouter_Group() {
	requireLogin := func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error {
			if c.Cookie("login") == "" {
				return &ramjet.Error{Status: http.StatusForbidden, Message: "log in first"}
			}
			return next(c)
		}
	}
	r := ramjet.NewRouter()
	account := r.Group("/account", requireLogin)
	account.GET("/orders", func(c *ramjet.Context) error { return c.String(http.StatusOK, "none yet") })

	rec := httptest.NewRecorder()
	r.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/account/orders", nil))
	fmt.Println(rec.Code, rec.Body)
	// Output: 403 log in first
}

func ExampleRouter_OnError() {
	r := ramjet.NewRouter()
	r.OnError(func(c *ramjet.Context, err error) {
		e, ok := errors.AsType[*ramjet.Error](err)
		if !ok {
			log.Print(err) // for the operator's eyes only
			e = &ramjet.Error{Status: http.StatusInternalServerError, Message: "internal error"}
		}
		_ = c.JSON(e.Status, map[string]string{"error": e.Message})
	})
	r.GET("/users/{id}", func(c *ramjet.Context) error {
		return &ramjet.Error{Status: http.StatusNotFound, Message: "no user " + c.Param("id")}
	})

	rec := httptest.NewRecorder()
	r.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/users/7", nil))
	fmt.Println(rec.Code, rec.Body)
	// Output: 404 {"error":"no user 7"}
}

func ExampleContext_BindJSON() {
	r := ramjet.NewRouter()
	r.POST("/orders", func(c *ramjet.Context) error {
		var order struct {
			Count int `json:"count"`
		}
		if err := c.BindJSON(&order); err != nil {
			return err // already says what is wrong, and where
		}
		return c.JSON(http.StatusCreated, order)
	})

	for _, body := range []string{`{"count": 2}`, `{"count": "two"}`} {
		rec := httptest.NewRecorder()
		r.ServeHTTP(rec, httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(body)))
		fmt.Println(rec.Code)
	}
	// Output:
	// 201
	// 400
}

func ExampleWrapMiddleware() {
	r := ramjet.NewRouter()
	r.Use(ramjet.WrapMiddleware(http.NewCrossOriginProtection().Handler))
	r.POST("/transfer", func(c *ramjet.Context) error { return c.String(http.StatusOK, "sent") })

	for _, site := range []string{"same-origin", "cross-site"} {
		req := httptest.NewRequest(http.MethodPost, "/transfer", nil)
		req.Header.Set("Sec-Fetch-Site", site)
		rec := httptest.NewRecorder()
		r.ServeHTTP(rec, req)
		fmt.Println(site, rec.Code)
	}
	// Output:
	// same-origin 200
	// cross-site 403
}
