package message

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
)

func TestHeaderOfAnyLengthAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h Header
	for range 20 {
		want := http.Header{}
		h.Reset()
		for i := range 1000 {
			name, value := strconv.Itoa(random.IntN(3*maxScanned)), strconv.Itoa(i)
			switch random.IntN(5) {
			case 0:
				h.Del(name)
				want.Del(name)
			case 1, 2:
				h.Add(name, value)
				want.Add(name, value)
			default:
				h.Set(name, value)
				want.Set(name, value)
			}
			if got := h.Values(name); !slices.Equal(got, want[name]) {
				t.Fatalf("among %d lines, %s has %q, want %q", len(h.Lines), name, got, want[name])
			}
		}
	}
}
