package transport

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"

	"github.com/ramjet/ramjet/internal/h1"
	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/wire"
)

// proxyPorts has the default port of each kind of proxy.
var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// proxy returns the origin's proxy, or nil.
func (o *origin) proxy() (u *url.URL, err error) {
	switch {
	case o.route.Proxy != "":
		u, err = url.Parse(o.route.Proxy)
		err = errors.Unwrap(err) // without the URL, which may have a password
	case o.t.cfg.Proxy != nil:
		target := url.URL{Scheme: "http", Host: o.route.address()}
		if o.route.Secure {
			target.Scheme = "https"
		}
		u, err = o.t.cfg.Proxy(&target)
	}
	if err == nil && u != nil && proxyPorts[cmp.Or(u.Scheme, "http")] == "" {
		err = fmt.Errorf("unsupported proxy scheme %q", u.Scheme)
	}
	return u, err
}

func proxyAddress(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), proxyPorts[cmp.Or(u.Scheme, "http")]))
}

// BasicAuth returns the credentials of RFC 7617 for a URL's user.
func BasicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// throughProxy readies a connection to a proxy for requests to the origin. Unless a
// tunnel is needed, an HTTP proxy is simply sent the requests.
func (c *conn) throughProxy(ctx context.Context, u *url.URL, tunnel bool) error {
	switch u.Scheme {
	case "socks5", "socks5h":
		return c.throughSOCKS(ctx, u)
	case "https":
		if _, err := c.handshake(ctx, u.Hostname(), nil); err != nil {
			return err
		}
	}
	var auth string
	if u.User != nil {
		auth = BasicAuth(u.User)
	}
	if !tunnel {
		c.forwarded, c.proxyAuth = true, auth
		return nil
	}
	return c.throughCONNECT(auth)
}

// throughCONNECT follows RFC 9110, 9.3.6.
func (c *conn) throughCONNECT(auth string) error {
	address := c.origin.route.address()
	request := message.Outgoing{Method: http.MethodConnect, Authority: address, Target: address}
	if auth != "" {
		request.Header.Add("Proxy-Authorization", auth)
	}
	if _, err := c.io.Write(h1.AppendRequest(nil, &request, "")); err != nil {
		return err
	}
	// An HTTP/2 server may speak first, so nothing past the head may be read.
	var in wire.Input
	reply := message.Reply{Status: http.StatusContinue}
	for room := c.origin.t.cfg.MaxHeadBytes; reply.Interim(); room -= len(reply.Buf) {
		if err := readHead(&in, oneByteReader{c.io}, &reply, room, http.MethodConnect); err != nil {
			return err
		}
	}
	if !reply.Tunnel || reply.Status == http.StatusSwitchingProtocols {
		return fmt.Errorf("the proxy answered CONNECT with %d %s", reply.Status, http.StatusText(reply.Status))
	}
	return nil
}

type oneByteReader struct{ net.Conn }

func (r oneByteReader) Read(p []byte) (int, error) { return r.Conn.Read(p[:1]) }

// throughSOCKS follows RFC 1928. The proxy resolves the origin's name.
func (c *conn) throughSOCKS(ctx context.Context, u *url.URL) error {
	var auth *proxy.Auth
	if u.User != nil {
		auth = &proxy.Auth{User: u.User.Username()}
		auth.Password, _ = u.User.Password()
	}
	dialer, err := proxy.SOCKS5("tcp", proxyAddress(u), auth, dialledAlready{c.io})
	if err == nil {
		_, err = dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", c.origin.route.address())
	}
	return err
}

type dialledAlready struct{ conn net.Conn }

func (d dialledAlready) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func (d dialledAlready) DialContext(context.Context, string, string) (net.Conn, error) {
	return d.conn, nil
}
