package http3

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ramjet/ramjet/internal/layer"
	lt "github.com/ramjet/ramjet/internal/layertest"
)

func TestOriginsAreBounded(t *testing.T) {
	rt, err := NewTransport(TransportConfig{Fallback: lt.Status(200)})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	for i := range layer.MaxOrigins + 100 {
		if _, err := lt.Do(rt, lt.Request(t.Context(), "GET", fmt.Sprintf("https://%d.test", i), nil)); err != nil {
			t.Fatal(err)
		}
	}
	if n := len(slices.Collect(rt.origins.Values())); n < layer.MaxOrigins/2 || n > layer.MaxOrigins {
		t.Errorf("%d origins are kept", n)
	}
}
