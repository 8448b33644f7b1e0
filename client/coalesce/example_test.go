package coalesce_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/ramjet/ramjet/client/coalesce"
)

func Example() {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "the report")
	}))
	defer origin.Close()

	transport, err := coalesce.New(http.DefaultTransport, coalesce.Config{})
	if err != nil {
		log.Fatal(err)
	}
	c := &http.Client{Transport: transport}

	// Those of these that overlap make one call. Each has a body of its own.
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			resp, err := c.Get(origin.URL)
			if err != nil {
				log.Fatal(err)
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(string(body))
		})
	}
	wg.Wait()
	// Output:
	// the report
	// the report
	// the report
}
