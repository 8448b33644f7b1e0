package breaker_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ramjet/ramjet/client/breaker"
)

func Example() {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer origin.Close()

	transport, err := breaker.New(http.DefaultTransport, breaker.Config{MinRequests: 2, Window: time.Minute, OpenFor: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	c := &http.Client{Transport: transport}
	for range 3 {
		switch resp, err := c.Get(origin.URL); {
		case errors.Is(err, breaker.ErrOpen):
			fmt.Println("not sent")
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(resp.Status)
			resp.Body.Close()
		}
	}
	// Output:
	// 503 Service Unavailable
	// 503 Service Unavailable
	// not sent
}
