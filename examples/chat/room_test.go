package main

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/websocket"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRoom(t *testing.T) {
	servertest.Run(t, []servertest.Mode{{Impl: servertest.Auto}, {Impl: servertest.Portable}}, func(t *testing.T, m servertest.Mode) {
		ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
		defer cancel()
		s := servertest.Start(t, m, nil, func(s *ramjet.Server) { s.Handler = newRoom(s.Stats).routes() })
		c := s.Dial()
		c.Send(servertest.Get("/"))
		c.Expect(http.StatusOK, string(page))

		resp, err := s.Client().Get(s.URL("/figures"))
		must(t, err)
		defer resp.Body.Close()
		figures := bufio.NewScanner(resp.Body)
		awaitFigures := func(want string) {
			t.Helper()
			for !strings.Contains(figures.Text(), want) {
				if !figures.Scan() {
					t.Fatalf("the figures never had %s: %v", want, figures.Err())
				}
			}
		}

		var members [2]*websocket.Conn
		for i := range members {
			members[i], _, err = websocket.Dial(ctx, "ws://"+s.Addr.String()+"/chat", nil)
			must(t, err)
			defer members[i].Close(websocket.StatusNormalClosure, "")
		}
		awaitFigures(`"members":2,"messages":0`)
		for sent, want := range map[string]string{
			`{"name":" Ada ","text":"hello"}`: `{"name":"Ada","text":"hello"}`,
			`{"text":"who?","admin":true}`:    `{"name":"Guest","text":"who?"}`,
		} {
			must(t, members[0].Write(ctx, websocket.MessageText, []byte(sent)))
			for _, member := range members {
				if _, got, err := member.Read(ctx); string(got) != want {
					t.Errorf("got %s, %v; want %s", got, err, want)
				}
			}
		}

		expectClose := func(member *websocket.Conn, want websocket.StatusCode) {
			t.Helper()
			_, _, err := member.Read(ctx)
			if closed, ok := errors.AsType[*websocket.CloseError](err); !ok || closed.Code != want {
				t.Errorf("got %v, want a close with %d", err, want)
			}
		}
		must(t, members[0].Write(ctx, websocket.MessageText, []byte("not JSON")))
		expectClose(members[0], websocket.StatusPolicyViolation)
		awaitFigures(`"members":1,"messages":2`)
		stopped := make(chan error, 1)
		go func() { stopped <- s.Shutdown(ctx) }()
		expectClose(members[1], websocket.StatusGoingAway)
		must(t, <-stopped)
	})
}
