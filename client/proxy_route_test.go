package client_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/servertest"
)

// proxySite describes the request, and fails the test if that has the proxy's secret.
func proxySite(t testing.TB) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxyWantNoSecret(t, fmt.Sprint(r.RequestURI, r.Header))
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "%d %s%s %s %s", r.ProtoMajor, r.Host, r.RequestURI, r.Header.Get("Authorization"), body)
	})
}

func proxyWantNoSecret(t testing.TB, text string) {
	t.Helper()
	if strings.Contains(text, "s3cret") || strings.Contains(text, proxyToken) {
		t.Errorf("the proxy's password is in %s", text)
	}
}

func proxyTarget(m servertest.Mode) string {
	if m.TLS {
		return "https://" + proxyOrigin
	}
	return "http://" + proxyOrigin
}

func proxyEach(t *testing.T, f func(t *testing.T, scheme string, m servertest.Mode)) {
	for _, scheme := range []string{"http", "https", "socks5", "socks5h"} {
		t.Run(scheme, func(t *testing.T) {
			servertest.Run(t, poolModes(), func(t *testing.T, m servertest.Mode) { f(t, scheme, m) })
		})
	}
}

func proxyForwards(scheme string, m servertest.Mode) bool {
	return strings.HasPrefix(scheme, "http") && !m.TLS && !m.H2
}

func TestProxyCarriesRequests(t *testing.T) {
	proxyEach(t, func(t *testing.T, scheme string, m servertest.Mode) {
		p := proxyStart(t, scheme, servertest.Start(t, m, proxySite(t)).Addr.String())
		c := poolNew(t, m, client.Config{Proxy: http.ProxyURL(p.url)})
		target, want := proxyTarget(m)+"/a%2Fb?q", "1 "
		if m.H2 {
			want = "2 "
		}
		want += proxyOrigin + "/a%2Fb?q "
		c.start(&client.Request{URL: target, Header: http.Header{"Authorization": {"mine"}}}).want(200, want+"mine ")
		content := poolNoise()[:100<<10]
		c.post(target, poolOpaque(content)).want(200, want+" "+content)
		c.wantDials(1)
		switch {
		case proxyForwards(scheme, m):
			p.wantAsked(t, "GET "+target, "POST "+target)
		case strings.HasPrefix(scheme, "http"):
			p.wantAsked(t, "CONNECT "+proxyOrigin)
		default:
			p.wantAsked(t, "SOCKS "+proxyOrigin)
		}
	})
}

func TestProxyRefusals(t *testing.T) {
	proxyEach(t, func(t *testing.T, scheme string, m servertest.Mode) {
		p := proxyStart(t, scheme, "")
		for status, user := range map[int]*url.Userinfo{403: p.url.User, 407: url.UserPassword(proxyUser, "s3cret, but wrong")} {
			c := poolNew(t, m, client.Config{Proxy: http.ProxyURL(&url.URL{Scheme: scheme, Host: p.url.Host, User: user})})
			call := c.get(proxyTarget(m))
			if proxyForwards(scheme, m) {
				call.want(status, "")
				continue
			}
			text := call.wantUnsent(client.PhaseProxy, nil).Error()
			if proxyWantNoSecret(t, text); strings.HasPrefix(scheme, "http") && !strings.Contains(text, fmt.Sprint(status, " ", http.StatusText(status))) {
				t.Errorf("%s does not give the status", text)
			}
			c.awaitOpen(0)
		}
	})
}

func TestProxyFailures(t *testing.T) {
	answering := func(scheme, answer string) client.Config {
		return client.Config{MaxResponseHeaderBytes: 1000, Proxy: http.ProxyURL(proxyListen(t, scheme, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1000))
			_, _ = io.WriteString(conn, answer)
		}))}
	}
	secret := url.UserPassword(proxyUser, proxyPassword)
	unreachable := answering("http", "")
	unreachable.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no route") }
	untrusted := answering("https", "HTTP/1.1 200 OK\r\n\r\n")
	untrusted.TLSConfig = servertest.ClientTLS()
	untrusted.TLSConfig.RootCAs = x509.NewCertPool()
	for name, cfg := range map[string]client.Config{
		"no choice":      {Proxy: func(*http.Request) (*url.URL, error) { return nil, errors.New("undecided") }},
		"unknown scheme": {Proxy: http.ProxyURL(&url.URL{Scheme: "ftp", Host: "proxy.test", User: secret})},
		"bad port":       {Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:x", User: secret})},
		"unreachable":    unreachable,
		"untrusted":      untrusted,
		"hangs up":       answering("http", ""),
		"not HTTP":       answering("http", "SSH-2.0\r\n\r\n"),
		"not SOCKS":      answering("socks5", "HTTP/1.1 400 Bad Request\r\n\r\n"),
		"switches":       answering("http", "HTTP/1.1 101 Switching Protocols\r\n\r\n"),
		"endless head":   answering("http", "HTTP/1.1 200 OK\r\n"+strings.Repeat("A: b\r\n", 500)+"\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			c := poolNew(t, servertest.Mode{}, cfg)
			proxyWantNoSecret(t, c.get("https://"+proxyOrigin).wantUnsent(client.PhaseProxy, nil).Error())
			c.awaitOpen(0)
		})
	}
}

func TestProxyThatIsSilentCanBeGivenUp(t *testing.T) {
	for _, scheme := range []string{"http", "https", "socks5"} {
		t.Run(scheme, func(t *testing.T) {
			gate := servertest.NewGate(t)
			c := poolNew(t, servertest.Mode{}, client.Config{Proxy: http.ProxyURL(proxyListen(t, scheme, func(net.Conn) { gate.Hold() }))})
			call := c.get("https://" + proxyOrigin)
			gate.Await(1)
			call.cancel()
			_ = call.wantUnsent(client.PhaseProxy, context.Canceled)
			c.awaitOpen(0)
		})
	}
}

func TestProxyIsChosenForEachRequest(t *testing.T) {
	m := servertest.Mode{Impl: servertest.Auto}
	site := proxySite(t)
	s := servertest.Start(t, m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/proxied" {
			http.Redirect(w, r, "/direct", http.StatusFound)
			return
		}
		site.ServeHTTP(w, r)
	}))
	p := proxyStart(t, "http", s.Addr.String())
	c := poolNew(t, m, client.Config{Proxy: func(r *http.Request) (*url.URL, error) {
		return map[string]*url.URL{"/proxied": p.url}[r.URL.Path], nil
	}})
	for range 2 {
		c.get(s.URL("/proxied")).want(200, "1 "+s.Addr.String()+"/direct  ")
	}
	p.wantAsked(t, "GET "+s.URL("/proxied"), "GET "+s.URL("/proxied"))
	c.wantDials(2)
}

func TestProxyFromTheEnvironment(t *testing.T) {
	const forwarded, tunnelled = "GET http://" + proxyOrigin + "/", "CONNECT " + proxyOrigin
	for _, tt := range []struct {
		variable, scheme, except string
		secure                   bool
		asked                    []string
	}{
		{"HTTP_PROXY", "http", "", false, []string{forwarded}},
		{"http_proxy", "", "other.test", false, []string{forwarded}},
		{"HTTP_PROXY", "http", "", true, nil},
		{"HTTPS_PROXY", "http", "", true, []string{tunnelled}},
		{"https_proxy", "socks5", "", true, []string{"SOCKS " + proxyOrigin}},
		{"HTTPS_PROXY", "http", "", false, nil},
		{"HTTP_PROXY", "http", ".test", false, nil},
		{"HTTPS_PROXY", "http", proxyOrigin, true, nil},
	} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			m := servertest.Mode{Impl: servertest.Auto, TLS: tt.secure}
			origin := servertest.Start(t, m, proxySite(t)).Addr.String()
			p := proxyStart(t, tt.scheme, origin)
			for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "REQUEST_METHOD"} {
				t.Setenv(name, "")
				t.Setenv(strings.ToLower(name), "")
			}
			t.Setenv(tt.variable, strings.TrimPrefix(p.url.String(), "//"))
			t.Setenv("NO_PROXY", tt.except)
			cfg := client.Config{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
				return poolDial(ctx, network, strings.Replace(addr, proxyOrigin, origin, 1))
			}}
			// The second client has a Proxy that says "none", which overrides the variables.
			for _, build := range []func(testing.TB, servertest.Mode, client.Config) *poolClient{poolNewWithEnvironment, poolNew} {
				build(t, m, cfg).get(proxyTarget(m)+"/").want(200, "1 "+proxyOrigin+"/  ")
				p.wantAsked(t, tt.asked...)
			}
		})
	}
}
