package gateway

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/layer"
	"github.com/ramjet/ramjet/internal/message"
)

var errWrongUpgrade = errors.New("the upstream switched to a protocol that was not asked for")

// tunnel joins the two connections, once the upstream has switched protocols.
func (g *Gateway) tunnel(w http.ResponseWriter, out *http.Request, resp *http.Response) {
	upstream, writable := resp.Body.(io.ReadWriteCloser)
	protocol := upgradeOf(resp.Header)
	if !writable || !message.HasToken(upgradeOf(out.Header), protocol) {
		g.fail(w, out, errWrongUpgrade)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		g.fail(w, out, err)
		return
	}
	defer conn.Close()
	layer.StripHopByHop(resp.Header)
	resp.Header["Connection"], resp.Header["Upgrade"] = []string{"Upgrade"}, []string{protocol}
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n") // Flush reports any error
	_ = resp.Header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if buffered.Flush() != nil {
		return
	}
	ended := make(chan bool, 2)
	go func() { ended <- pipe(upstream, buffered.Reader) }()
	go func() { ended <- pipe(conn, upstream) }()
	if <-ended {
		select {
		case <-ended:
		case <-time.After(halfOpenTime):
		}
	}
}

// halfOpenTime is how long one direction of a tunnel may outlast the other.
const halfOpenTime = 5 * time.Minute

// pipe copies one direction, and reports whether its end has been passed on alone.
func pipe(to io.Writer, from io.Reader) bool {
	_, err := io.Copy(to, from)
	half, ok := to.(interface{ CloseWrite() error })
	return err == nil && ok && half.CloseWrite() == nil
}
