package app

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"

	quic "github.com/quic-go/quic-go/http3"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/http3"
)

var overHTTP3 = map[string]func(Config) error{
	"ramjet": func(cfg Config) error {
		return withSockets(cfg, func(tcp net.Listener, udp net.PacketConn) error {
			return http3.ServeTLS(&ramjet.Server{Handler: newRouter(cfg)}, tcp, udp, cfg.Cert, cfg.Key, nil)
		})
	},
	"quic-go": func(cfg Config) error {
		cert, err := tls.LoadX509KeyPair(cfg.Cert, cfg.Key)
		if err != nil {
			return err
		}
		s := &quic.Server{
			TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}},
			Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", TextType)
				_, _ = io.WriteString(w, Hello)
			}),
		}
		return withSockets(cfg, func(_ net.Listener, udp net.PacketConn) error { return s.Serve(udp) })
	},
}

// withSockets opens TCP even for a server that has no use for it, since the harness waits for that.
func withSockets(cfg Config, serve func(net.Listener, net.PacketConn) error) error {
	tcp, udp, err := http3.Listen(cfg.Addr)
	if err != nil {
		return err
	}
	defer tcp.Close()
	return serve(tcp, udp)
}
