package layer

import (
	"context"

	"github.com/ramjet/ramjet/internal/message"
)

// A Hit is a fresh response from a cache, in the client's own form. Callers share it, so
// nothing in it may be changed.
type Hit struct {
	Head                 message.Head
	Content              []byte
	Status, Major, Minor int
}

// A Shortcut answers a GET that has no headers, if the cache can at once, and otherwise
// returns nil. It spares the client net/http's types, which cost more than the rest of a hit.
type Shortcut func(ctx context.Context, resource string) *Hit
