package redis_test

import (
	"fmt"
	"log"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/client/cache"
	"github.com/ramjet/ramjet/client/ratelimit"
	"github.com/ramjet/ramjet/redis"
)

// Every process that does this has the same cache, and together they make at most 50
// requests a second. Nothing is dialled until the first request.
func Example() {
	backend, err := redis.Open("redis://127.0.0.1:6379/0", &redis.Options{Prefix: "shop:"})
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()

	c, err := client.New(client.Config{
		Cache:     &cache.Config{Store: backend.Cache()},
		RateLimit: &ratelimit.Config{Store: backend.Limiter("supplier"), Rate: 50},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println("hits so far:", c.Stats().Cache.Hits)
	// Output: hits so far: 0
}
