package ratelimit

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/ramjet/ramjet/internal/layer"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func TestQueuesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := New(lt.Status(200), Config{Rate: 0.001, Key: ByHost})
		if err != nil {
			t.Fatal(err)
		}
		for i := range layer.MaxOrigins + 100 {
			url := fmt.Sprintf("https://%d.test", i)
			for _, want := range []error{nil, ErrLimited} {
				if _, err := lt.Do(rt, lt.Request(t.Context(), "GET", url, nil)); !errors.Is(err, want) {
					t.Fatalf("%s: got %v, want %v", url, err, want)
				}
			}
		}
		if n := len(slices.Collect(rt.queues.Values())); n < layer.MaxOrigins/2 || n > layer.MaxOrigins {
			t.Errorf("%d queues are kept", n)
		}
	})
}
