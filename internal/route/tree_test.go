package route

import (
	"fmt"
	"strings"
	"testing"
)

func TestBacktrackingTriesEachRouteOnce(t *testing.T) {
	const depth = 10
	var tree Tree[int]
	visits := make([]int, 1<<depth)
	for i := range visits {
		text := ""
		for bit := range depth {
			text += []string{"/a", fmt.Sprint("/:p", bit)}[i>>bit&1]
		}
		pattern, err := Parse(text)
		if err != nil || tree.Add("GET", pattern, &visits[i]) != nil {
			t.Fatalf("cannot add %s: %v", text, err)
		}
	}
	tree.Each(strings.Repeat("/a", depth), func(_ string, count *int) { *count++ })
	for i, count := range visits {
		if count != 1 {
			t.Fatalf("route %d was tried %d times", i, count)
		}
	}
}
