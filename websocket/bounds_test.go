package websocket

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	lt "github.com/ramjet/ramjet/internal/layertest"
	"github.com/ramjet/ramjet/internal/ws"
)

func TestDialWithNoDeadlineHasThirtySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if _, _, err := Dial(t.Context(), "ws://origin.test", &DialOptions{Transport: lt.Stall()}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		lt.WantElapsed(t, start, 30*time.Second)
	})
}

func TestDeclaredLengthIsBelievedOnlyInProportion(t *testing.T) {
	for _, deflated := range []bool{false, true} {
		for arrived, want := range map[int64]int{0: 64 << 10, 100_000: 300_000} {
			in := input{frame: ws.Header{Length: 1 << 40, Final: true}, msg: incoming{size: arrived, deflated: deflated}}
			if got := in.growth(); got != want {
				t.Errorf("deflated %t, after %d bytes: room for %d more, want %d", deflated, arrived, got, want)
			}
		}
	}
}
