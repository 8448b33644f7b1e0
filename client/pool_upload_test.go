package client_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// poolStuckBody blocks in Read until it is closed.
type poolStuckBody chan struct{}

func (b poolStuckBody) Read([]byte) (int, error) { <-b; return 0, io.ErrClosedPipe }
func (b poolStuckBody) Close() error             { close(b); return nil }

func TestPoolCloseEndsAnAnsweredUpload(t *testing.T) {
	m := servertest.Mode{Impl: servertest.Portable}
	s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	c, body := poolNew(t, m, client.Config{}), make(poolStuckBody)
	c.post(s.URL("/"), body).head()
	_ = c.Close()
	servertest.Receive(t, body, "the request's body to be closed")
}
