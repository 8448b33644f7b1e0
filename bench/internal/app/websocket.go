package app

import (
	"context"
	"net/http"
	"sync"

	"github.com/lxzan/gws"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/websocket"
)

// webSockets echo each message, or with Config.Broadcast send it to every connection. None
// compresses. Each reads in a goroutine that outlives the handler, which frees the request.
var webSockets = map[string]func(Config) error{
	"ramjet":      func(cfg Config) error { return serveRamjetSockets(cfg, true) },
	"ramjet-read": func(cfg Config) error { return serveRamjetSockets(cfg, false) },
	"gws":         serveGWS,
	"gorilla":     serveGorilla,
	"coder":       serveCoder,
}

func serveRamjetSockets(cfg Config, reuse bool) error {
	var group websocket.Group
	r := ramjet.NewRouter()
	r.GET("/", func(c *ramjet.Context) error {
		conn, err := websocket.Upgrade(c, nil)
		if err != nil {
			return err
		}
		if cfg.Broadcast {
			group.Add(conn)
		}
		go func() {
			defer conn.Close(websocket.StatusNormalClosure, "")
			var (
				ctx = context.Background()
				typ websocket.MessageType
				msg []byte
				err error
			)
			for err == nil {
				if reuse {
					typ, msg, err = conn.AppendRead(ctx, msg[:0])
				} else {
					typ, msg, err = conn.Read(ctx)
				}
				if err == nil && cfg.Broadcast {
					err = group.Broadcast(typ, msg)
				} else if err == nil {
					err = conn.Write(ctx, typ, msg)
				}
			}
		}()
		return nil
	})
	return listenAndServe(cfg, &ramjet.Server{Addr: cfg.Addr, Handler: r})
}

// A room is the members that a peer broadcasts to.
type room[M comparable] struct {
	mu      sync.Mutex
	members map[M]bool
}

func (r *room[M]) join(m M) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members == nil {
		r.members = map[M]bool{}
	}
	r.members[m] = true
}

func (r *room[M]) leave(m M) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, m)
}

func (r *room[M]) each(f func(M)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for m := range r.members {
		f(m)
	}
}

// serveGWS uses gws's own server, which is leaner than its upgrader on net/http.
func serveGWS(cfg Config) error {
	return gws.NewServer(&gwsEvents{broadcast: cfg.Broadcast}, nil).Run(cfg.Addr)
}

type gwsEvents struct {
	gws.BuiltinEventHandler
	room[*gws.Conn]
	broadcast bool
}

func (e *gwsEvents) OnOpen(conn *gws.Conn) {
	if e.broadcast {
		e.join(conn)
	}
}

func (e *gwsEvents) OnClose(conn *gws.Conn, _ error) { e.leave(conn) }

func (e *gwsEvents) OnMessage(conn *gws.Conn, msg *gws.Message) {
	defer msg.Close()
	if !e.broadcast {
		_ = conn.WriteMessage(msg.Opcode, msg.Bytes()) // gws closes a connection that fails
		return
	}
	b := gws.NewBroadcaster(msg.Opcode, msg.Bytes())
	defer b.Close()
	e.each(func(member *gws.Conn) { _ = b.Broadcast(member) })
}

// onUpgrade serves a peer's handshake on net/http.
func onUpgrade[C any](cfg Config, upgrade func(http.ResponseWriter, *http.Request) (C, error), serve func(C)) error {
	return onNetHTTP(cfg, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := upgrade(w, r); err == nil {
			go serve(conn)
		}
	}))
}
