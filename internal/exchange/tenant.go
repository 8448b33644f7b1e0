package exchange

import "context"

// A Tenant is a protocol that a connection has switched to, and that the server still
// shuts down. Its methods must not block.
type Tenant interface {
	Drain()   // the server is shutting down, and waits for the connection to be closed
	Abandon() // the handler has failed
	Kill()    // the server has closed the socket
}

// A Poller is a tenant's connection if it can be waited for without lending it a buffer.
type Poller interface {
	// TryRead is Read, but returns 0 and no error in place of waiting.
	TryRead(p []byte) (int, error)
	AwaitInput()
}

// A Landlord is a Stream that can have a tenant.
type Landlord interface {
	// Let makes the next Hijack leave the connection on its engine, and among those that
	// the server waits for. The function that it returns is for after that Hijack.
	Let() (moveIn func(Tenant))
}

type contextKey struct{}

// Let calls Let on the stream of the request that ctx is derived from. It returns nil
// if that is not one of ours, or no Landlord.
func Let(ctx context.Context) (moveIn func(Tenant)) {
	c, ok := ctx.Value(contextKey{}).(*Context)
	if !ok {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if landlord, ok := c.stream.(Landlord); ok {
		return landlord.Let()
	}
	return nil
}
