package ratelimit_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/ramjet/ramjet/client/ratelimit"
)

func Example() {
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer origin.Close()

	// One request a minute for each route. With a negative MaxWait, none waits its turn.
	transport, err := ratelimit.New(http.DefaultTransport, ratelimit.Config{Rate: 1.0 / 60, Key: ratelimit.ByRoute, MaxWait: -1})
	if err != nil {
		log.Fatal(err)
	}
	c := &http.Client{Transport: transport}
	for _, path := range []string{"/search", "/search", "/users"} {
		switch resp, err := c.Get(origin.URL + path); {
		case errors.Is(err, ratelimit.ErrLimited):
			fmt.Println(path, "not sent")
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(path, resp.Status)
			resp.Body.Close()
		}
	}
	// Output:
	// /search 200 OK
	// /search not sent
	// /users 200 OK
}
