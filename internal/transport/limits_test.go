package transport

import "testing"

func TestOriginIsKeptOnlyWhileItIsUsed(t *testing.T) {
	transport, route := New(Config{}), Route{Host: "127.0.0.1", Port: "80"}
	defer transport.Close()
	for _, dials := range []int{1, 0} {
		o := transport.origin(route)
		o.dials = dials
		o.unlock()
		if _, kept := transport.origins.Load(route); kept != (dials > 0) {
			t.Errorf("with %d connections being made, kept: %t", dials, kept)
		}
	}
}
