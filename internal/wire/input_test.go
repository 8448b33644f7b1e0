package wire

import "testing"

func TestResetKeepsNoLargeBuffer(t *testing.T) {
	for size, kept := range map[int]int{32 << 10: 32 << 10, 32<<10 + 1: 0} {
		in := Input{buf: make([]byte, size), other: make([]byte, size)}
		if in.Reset(); len(in.buf) != kept || len(in.other) != kept {
			t.Errorf("of two buffers of %d bytes, %d and %d are kept", size, len(in.buf), len(in.other))
		}
	}
}
