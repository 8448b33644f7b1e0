package ramjet_test

import (
	"net/http"
	"reflect"
	"sync"
	"testing"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestServerHasTheFieldsAndMethodsOfNetHTTP(t *testing.T) {
	for want := range reflect.TypeFor[http.Server]().Fields() {
		// A promoted field could not be named in a struct literal.
		got, ok := reflect.TypeFor[ramjet.Server]().FieldByName(want.Name)
		if want.IsExported() && (!ok || got.Type != want.Type || len(got.Index) != 1) {
			t.Errorf("no field %s %v", want.Name, want.Type)
		}
	}
	for method, want := range reflect.ValueOf(new(http.Server)).Methods() {
		if got := reflect.ValueOf(new(ramjet.Server)).MethodByName(method.Name); !got.IsValid() || got.Type() != want.Type() {
			t.Errorf("no method %s %v", method.Name, want.Type())
		}
	}
}

var registerOnDefaultMux = sync.OnceFunc(func() {
	http.HandleFunc("GET /default/{name}", func(w http.ResponseWriter, r *http.Request) { say(w, r.PathValue("name")) })
})

func TestServerWithoutAHandlerUsesDefaultServeMux(t *testing.T) {
	t.Parallel()
	registerOnDefaultMux()
	st.Run(t, st.Modes(), func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, nil).Dial()
		c.Send(st.Get("/default/It's%20great"))
		c.Expect(200, "It's great")
	})
}
