package websocket_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/websocket"
)

func ExampleUpgrade() {
	r := ramjet.NewRouter()
	r.GET("/echo", func(c *ramjet.Context) error {
		conn, err := websocket.Upgrade(c, nil)
		if err != nil {
			return err
		}
		defer conn.Close(websocket.StatusNormalClosure, "")
		for {
			typ, msg, err := conn.Read(c.Context())
			if err != nil {
				return err
			}
			if err := conn.Write(c.Context(), typ, msg); err != nil {
				return err
			}
		}
	})
	server := httptest.NewServer(r)
	defer server.Close()

	ctx := context.Background()
	conn, _, err := websocket.Dial(ctx, "ws://"+server.Listener.Addr().String()+"/echo", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	if err := conn.Write(ctx, websocket.MessageText, []byte("hello")); err != nil {
		log.Fatal(err)
	}
	_, msg, err := conn.Read(ctx)
	fmt.Println(string(msg), err)
	// Output: hello <nil>
}

func ExampleDial() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.Options{Subprotocols: []string{"news.v1"}})
		if err != nil {
			return // the request has been answered
		}
		defer conn.Close(websocket.StatusNormalClosure, "that is all")
		if err := conn.Write(r.Context(), websocket.MessageText, []byte("rain tomorrow")); err != nil {
			log.Print(err)
		}
	}))
	defer server.Close()

	ctx := context.Background()
	conn, _, err := websocket.Dial(ctx, "ws://"+server.Listener.Addr().String(), &websocket.DialOptions{
		Options: websocket.Options{Subprotocols: []string{"news.v2", "news.v1"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	for {
		_, msg, err := conn.Read(ctx)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s: %s\n", conn.Subprotocol(), msg)
	}
	// Output:
	// news.v1: rain tomorrow
	// websocket: closed with 1000: "that is all"
}

func ExampleGroup() {
	var room websocket.Group
	r := ramjet.NewRouter()
	r.GET("/room/{name}", func(c *ramjet.Context) error {
		conn, err := websocket.Upgrade(c, nil)
		if err != nil {
			return err
		}
		room.Add(conn) // it stays until it closes, though the handler returns
		return room.Broadcast(websocket.MessageText, fmt.Appendf(nil, "%q has come", c.Param("name")))
	})
	server := httptest.NewServer(r)
	defer server.Close()

	ctx := context.Background()
	var guests []*websocket.Conn
	for _, name := range []string{"ann", "bo"} {
		conn, _, err := websocket.Dial(ctx, "ws://"+server.Listener.Addr().String()+"/room/"+name, nil)
		if err != nil {
			log.Fatal(err)
		}
		defer conn.Close(websocket.StatusNormalClosure, "")
		guests = append(guests, conn)
		for i, guest := range guests {
			_, msg, err := guest.Read(ctx)
			fmt.Println(i, string(msg), err)
		}
	}
	// Output:
	// 0 "ann" has come <nil>
	// 0 "bo" has come <nil>
	// 1 "bo" has come <nil>
}
