//go:build !race

package client_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/ramjet/ramjet/client"
)

func TestGetAllocations(t *testing.T) {
	r := &rig{T: t}
	wire := []byte(okLine + "Content-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, World!")
	url := r.script(func(s scripted) {
		for line, err := s.in.ReadSlice('\n'); err == nil; line, err = s.in.ReadSlice('\n') {
			if len(line) == len("\r\n") {
				_, _ = s.Write(wire)
			}
		}
	}) + "/hello"
	c, err := client.New(client.Config{}) // loopback addresses are never proxied
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	buf := make([]byte, 64)
	allocations := testing.AllocsPerRun(500, func() {
		resp, err := c.Get(ctx, url)
		if err != nil {
			t.Fatal(err)
		}
		if n, _ := resp.Read(buf); !bytes.Equal(buf[:n], wire[len(wire)-13:]) || resp.Header("content-type") != "text/plain" {
			t.Fatalf("got %q", buf[:n])
		}
		resp.Close()
	})
	if allocations > 3 {
		t.Errorf("%v allocations, want at most 3", allocations)
	}
}
