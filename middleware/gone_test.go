package middleware_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

func TestAccessLogBlamesTheServerOnlyForItsOwnCancellations(t *testing.T) {
	servertest.Run(t, servertest.Modes(), func(t *testing.T, m servertest.Mode) {
		log, begun := new(servertest.Log), make(chan struct{})
		r := ramjet.NewRouter()
		r.Use(middleware.AccessLog(slog.New(slog.NewTextHandler(log, nil))))
		r.GET("/own", func(*ramjet.Context) error { return context.Canceled })
		r.GET("/left", func(c *ramjet.Context) error {
			close(begun)
			<-c.Context().Done()
			return c.Context().Err()
		})
		c := servertest.Start(t, m, r).Dial()
		c.Send(servertest.Get("/own"))
		c.Expect(500, "Internal Server Error\n")
		log.Await(t, "level=ERROR msg=request method=GET path=/own route=/own status=500")
		c.Send(servertest.Get("/left"))
		servertest.Receive(t, begun, "the handler")
		c.Reset()
		log.Await(t, "level=INFO msg=request method=GET path=/left route=/left status=499")
	})
}
