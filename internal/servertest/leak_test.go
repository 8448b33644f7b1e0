package servertest

import (
	"net/http"
	"strings"
	"testing"
)

func TestLeakCheckSeesOnlyItsOwnServersGoroutines(t *testing.T) {
	Run(t, Engines(), func(t *testing.T, m Mode) {
		gate := NewGate(t)
		h := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { go gate.Hold() })
		leaky, other := Start(t, m, h), Start(t, m, h)
		leaky.Dial().Send(Get("/"))
		gate.Await(1)
		if !strings.Contains(labelledStacks(leaky.label), "Hold") {
			t.Error("a goroutine that the handler started was missed")
		}
		if strings.Contains(labelledStacks(other.label), "Hold") {
			t.Error("it was put down to another server")
		}
	})
}
