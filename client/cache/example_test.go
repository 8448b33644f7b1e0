package cache_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/ramjet/ramjet/client/cache"
)

func Example() {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=60")
		fmt.Fprint(w, "hello")
	}))
	defer origin.Close()

	transport, err := cache.New(http.DefaultTransport, cache.Config{Store: cache.NewMemory(16 << 20)})
	if err != nil {
		log.Fatal(err)
	}
	c := &http.Client{Transport: transport}
	for range 2 {
		resp, err := c.Get(origin.URL)
		if err != nil {
			log.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body) // a response is stored once it has been read
		resp.Body.Close()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s (%s)\n", body, resp.Header.Get("Cache-Status"))
	}
	// Output:
	// hello (ramjet; fwd=uri-miss; fwd-status=200)
	// hello (ramjet; hit)
}
