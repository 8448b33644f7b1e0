package gateway_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/ramjet/ramjet/internal/gateway"
	"github.com/ramjet/ramjet/internal/servertest"
)

const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"

var upgradeRequest = servertest.Get("/chat", "Connection: keep-alive, Upgrade", "Upgrade: WebSocket", "Sec-WebSocket-Key: key")

func TestUpgradeJoinsTheConnections(t *testing.T) {
	for name, cfg := range map[string]gateway.Config{"bare": {}, "layered": layered()} {
		t.Run(name, func(t *testing.T) {
			servertest.Run(t, servertest.Engines(), func(t *testing.T, m servertest.Mode) {
				upstream := rawOrigin(t, func(c net.Conn, in *bufio.Reader, r *http.Request) {
					expectFields(t, r.Header, map[string]string{"Connection": "Upgrade", "Upgrade": "WebSocket", "Sec-WebSocket-Key": "key"})
					_, _ = io.WriteString(c, switching+"Sec-WebSocket-Accept: yes\r\nKeep-Alive: timeout=5\r\n\r\nhello")
					_, _ = io.Copy(c, in)
					_, _ = io.WriteString(c, "bye")
				})
				c := serve(t, m, cfg, upstream, upstream).Dial()
				c.Send(upgradeRequest + "early")
				head, err := servertest.ReadHead(c.Reader)
				must(t, err)
				if head.Status != http.StatusSwitchingProtocols {
					t.Fatal(head)
				}
				expectFields(t, head.Header, map[string]string{"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": "yes", "Keep-Alive": ""})
				c.ExpectBytes("helloearly")
				for _, text := range []string{"ping", servertest.Payload(50 << 10)} {
					c.Send(text)
					c.ExpectBytes(text)
				}
				c.CloseWrite()
				c.ExpectBytes("bye")
				c.ExpectClosed()
			})
		})
	}
}

func TestTunnelEndsWhenItsClientIsLost(t *testing.T) {
	servertest.Run(t, servertest.Engines(), func(t *testing.T, m servertest.Mode) {
		ended := make(chan bool, 1)
		c := serve(t, m, gateway.Config{}, rawOrigin(t, func(c net.Conn, in *bufio.Reader, _ *http.Request) {
			_, _ = io.WriteString(c, switching+"\r\n")
			_, _ = io.Copy(io.Discard, in)
			ended <- true
		})).Dial()
		c.Send(upgradeRequest)
		_, err := servertest.ReadHead(c.Reader)
		must(t, err)
		c.Reset()
		servertest.Receive(t, ended, "the end of the upstream's connection")
	})
}

func TestUpgradeThatDoesNotComeAbout(t *testing.T) {
	for name, tt := range map[string]struct {
		request, response string
		status            int
	}{
		"declined":         {upgradeRequest, "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n", 403},
		"not asked for":    {servertest.Get("/"), switching + "\r\n", 502},
		"another protocol": {servertest.Get("/", "Connection: Upgrade", "Upgrade: irc"), switching + "\r\n", 502},
		"no protocol":      {upgradeRequest, "HTTP/1.1 101 Switching Protocols\r\n\r\n", 502},
		// Requests inside such a tunnel would pass with their own forwarding headers.
		"h2c": {servertest.Get("/", "Connection: Upgrade", "Upgrade: h2c"), "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n", 502},
	} {
		t.Run(name, func(t *testing.T) {
			c := serve(t, plain, gateway.Config{}, canned(t, tt.response)).Dial()
			c.Send(tt.request)
			if got := c.Response(); got.Status != tt.status {
				t.Errorf("got %v, want %d", got, tt.status)
			}
		})
	}
}
