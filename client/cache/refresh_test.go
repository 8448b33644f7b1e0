package cache_test

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ramjet/ramjet/client/cache"
)

func TestRequestWaitsForItsOwnRevalidationPast256(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const background = 256
		var delay time.Duration
		c := newCache(t, originFunc(func(req *http.Request) (*http.Response, error) {
			time.Sleep(delay)
			return response(req, fresh+", stale-while-revalidate=600", "after "+delay.String()), nil
		}), cache.Config{})
		get := func(i int) string { return mustFetch(t, c, "GET", site+"/"+strconv.Itoa(i), "") }
		for i := range background + 2 {
			get(i)
		}
		time.Sleep(70 * second)
		delay = second
		for i := range background {
			if body := get(i); body != "after 0s" {
				t.Fatalf("request %d got %q, and not the stale response", i, body)
			}
		}
		if body := get(background); body != "after 1s" {
			t.Errorf("past the bound: got %q, and not a new response", body)
		}
		synctest.Wait()
		if body := get(background + 1); body != "after 0s" {
			t.Errorf("with room again: got %q, and not the stale response", body)
		}
		time.Sleep(second) // for that last revalidation
	})
}
