package server

import (
	"io"
	"testing"
)

func TestH1KeepsNoLargeOutputBuffer(t *testing.T) {
	for size, want := range map[int]int{64 << 10: 64 << 10, 64<<10 + 1: outputSize} {
		var s h1Stream
		s.out, s.writeErr = make([]byte, size), io.ErrClosedPipe // so no connection is needed
		if s.send(nil); cap(s.out) != want {
			t.Errorf("after a buffer of %d bytes, one of %d is kept", size, cap(s.out))
		}
	}
}
