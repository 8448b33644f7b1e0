package h1

import (
	"strings"
	"testing"
)

func TestBoundsOnChunksAreExact(t *testing.T) {
	// padded returns a chunk of one byte whose line has this size, with its CRLF.
	padded := func(size int) string { return "1;" + strings.Repeat("a", size-len("1;\r\n")) + "\r\nx\r\n" }
	const free = len("\r\n") + 20 + 2 // of such a line
	for want, body := range map[*Error]func(over int) string{
		errChunkLine: func(over int) string { return padded(4<<10+over) + "0\r\n\r\n" },
		errChunkOverhead: func(over int) string {
			return strings.Repeat(padded(1<<10+free), 15) + padded(1<<10+free+over) + "0\r\n\r\n"
		},
		errTrailerSize: func(over int) string {
			return "0\r\nA:" + strings.Repeat("a", 16<<10+over-len("A:\r\n\r\n")) + "\r\n\r\n"
		},
	} {
		for _, step := range []int{7, 1 << 20} {
			if got, _ := read(chunkedHead+body(0), step); !got.complete {
				t.Errorf("at the bound for %q, got %v", want, got.err)
			}
			if got, _ := read(chunkedHead+body(1), step); got.err != want {
				t.Errorf("got %v, want %v", got.err, want)
			}
		}
	}
}
