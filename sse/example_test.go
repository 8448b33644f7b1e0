package sse_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/sse"
)

// A client that reconnects goes on from the last event that it had.
func ExampleServe() {
	steps := []string{"fetched", "built", "tested:\n12 passed"}
	router := ramjet.NewRouter()
	router.GET("/progress", func(c *ramjet.Context) error {
		return sse.Serve(c, nil, func(s *sse.Stream) error {
			had, _ := strconv.Atoi(s.LastEventID())
			for i := max(had, 0); i < len(steps); i++ {
				if err := s.Send(sse.Event{ID: strconv.Itoa(i + 1), Type: "step", Data: steps[i]}); err != nil {
					return err
				}
			}
			return nil
		})
	})

	w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/progress", nil)
	req.Header.Set("Last-Event-ID", "1")
	router.ServeHTTP(w, req)
	fmt.Print(w.Body)
	// Output:
	// id: 2
	// event: step
	// data: built
	//
	// id: 3
	// event: step
	// data: tested:
	// data: 12 passed
}
