package http3

import (
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/ramjet/ramjet/internal/cachecontrol"
	"github.com/ramjet/ramjet/internal/message"
)

// parseAltSvc returns the port at which an Alt-Svc announces HTTP/3, or "", and for how long
// (RFC 7838, 3). Other hosts are passed over, so that no response can send the client to an
// address that the program did not name.
func parseAltSvc(lines []string, host string) (port string, life time.Duration) {
	for service := range message.Items(lines) {
		params := strings.Split(service, ";")
		protocol, authority, _ := strings.Cut(message.TrimSpace(params[0]), "=")
		otherHost, port, err := net.SplitHostPort(strings.Trim(authority, `"`))
		if protocol != "h3" || err != nil || otherHost != "" && !message.EqualFold(otherHost, host) {
			continue
		}
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			continue
		}
		life = 24 * time.Hour
		for _, param := range params[1:] {
			if name, value, _ := strings.Cut(message.TrimSpace(param), "="); message.EqualFold(name, "ma") {
				life, _ = cachecontrol.Seconds(strings.Trim(value, `"`))
			}
		}
		return strings.Clone(port), life
	}
	return "", 0
}
