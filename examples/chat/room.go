package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/sse"
	"github.com/ramjet/ramjet/websocket"
)

//go:embed index.html
var page []byte

const maxNameLength = 24

type room struct {
	members  websocket.Group
	messages atomic.Uint64
	stats    func() ramjet.Stats
}

func newRoom(stats func() ramjet.Stats) *room { return &room{stats: stats} }

func (r *room) routes() *ramjet.Router {
	router := ramjet.NewRouter()
	router.GET("/", func(c *ramjet.Context) error { return c.Blob(http.StatusOK, "text/html; charset=utf-8", page) })
	router.GET("/chat", r.chat)
	router.GET("/figures", r.figures)
	return router
}

// A line is what members send, and what they all get.
type line struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func (r *room) chat(c *ramjet.Context) error {
	conn, err := websocket.Upgrade(c, &websocket.Options{MaxMessageSize: 4 << 10})
	if err != nil {
		return err
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	r.members.Add(conn)
	for {
		_, data, err := conn.Read(c.Context())
		if err != nil {
			return nil // the member has left
		}
		var l line
		if json.Unmarshal(data, &l) != nil || utf8.RuneCountInString(l.Name) > maxNameLength {
			return conn.Close(websocket.StatusPolicyViolation, "send a short name and a text, as JSON")
		}
		l.Name = cmp.Or(strings.TrimSpace(l.Name), "Guest")
		if data, err = json.Marshal(l); err != nil {
			return err
		}
		r.messages.Add(1)
		if err := r.members.Broadcast(websocket.MessageText, data); err != nil {
			return err
		}
	}
}

func (r *room) figures(c *ramjet.Context) error {
	return sse.Serve(c, nil, func(s *sse.Stream) error {
		tick := time.NewTicker(500 * time.Millisecond)
		defer tick.Stop()
		for {
			stats := r.stats()
			data, err := json.Marshal(map[string]uint64{
				"members": uint64(r.members.Len()), "messages": r.messages.Load(),
				"connections": stats.OpenConnections, "requests": stats.Requests,
			})
			if err != nil {
				return err
			}
			if err := s.Send(sse.Event{Type: "figures", Data: string(data)}); err != nil {
				return err
			}
			select {
			case <-tick.C:
			case <-s.Context().Done():
				return nil
			}
		}
	})
}
