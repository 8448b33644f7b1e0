package middleware

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/message"
)

// ProxyOptions are the settings of [TrustProxies].
type ProxyOptions struct {
	// Proxies are the addresses, or ranges such as "10.0.0.0/8", whose word is taken. "unix"
	// stands for any peer on a Unix socket.
	Proxies []string

	// Header is the one that they add the client's address to: X-Forwarded-For, which is the
	// default, Forwarded, or any other that lists addresses. No other is looked at, since a
	// proxy passes those on from the client.
	Header string
}

// TrustProxies has [ClientIP] look behind the proxies that are named. The client is the last
// address in the header that is not one of theirs.
func TrustProxies(opts ProxyOptions) ramjet.Middleware {
	header := cmp.Or(opts.Header, "X-Forwarded-For")
	requireTokens("ProxyOptions.Header", header)
	var ranges []netip.Prefix
	for _, text := range opts.Proxies {
		prefix, err := netip.ParsePrefix(text)
		if addr := parseIP(text); addr.IsValid() {
			prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
		}
		require(err == nil && !prefix.Addr().Is4In6() || text == "unix", "ProxyOptions.Proxies", "has %q, which is neither an address nor a range", text)
		ranges = append(ranges, prefix)
	}
	trusts := func(addr netip.Addr) bool {
		return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
	}
	trustsUnix, isForwarded := slices.Contains(opts.Proxies, "unix"), message.EqualFold(header, "Forwarded")
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		client := parseIP(peerIP(c))
		if trusted := trusts(client) || trustsUnix && isUnix(c); !trusted {
			return next(c)
		}
		// From the end, since only what trusted proxies have added can be believed.
		for rest := strings.Join(c.HeaderValues(header), ","); rest != ""; {
			comma := strings.LastIndexByte(rest, ',')
			hop := message.TrimSpace(rest[comma+1:])
			if rest = rest[:max(comma, 0)]; isForwarded {
				hop = forwardedFor(hop)
			}
			addr := parseHop(hop)
			if !addr.IsValid() {
				break
			}
			if client = addr; !trusts(client) {
				break
			}
		}
		if client.IsValid() {
			c.SetContext(context.WithValue(c.Context(), clientKey{}, client.String()))
		}
		return next(c)
	})
}

type clientKey struct{}

// ClientIP returns the client's IP address, without a port: the peer's, unless [TrustProxies] has
// looked behind it. On a Unix socket it may be no IP address.
func ClientIP(c *ramjet.Context) string {
	if client, ok := c.Context().Value(clientKey{}).(string); ok {
		return client
	}
	return peerIP(c)
}

func peerIP(c *ramjet.Context) string {
	if host, _, err := net.SplitHostPort(c.RemoteAddr()); err == nil {
		return host
	}
	return c.RemoteAddr()
}

func isUnix(c *ramjet.Context) bool {
	_, ok := c.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return ok
}

// parseIP returns an address that is not valid if text is none.
func parseIP(text string) netip.Addr {
	addr, _ := netip.ParseAddr(text)
	return addr.Unmap().WithZone("")
}

// parseHop reads an address, with or without a port and brackets.
func parseHop(hop string) netip.Addr {
	if host, _, err := net.SplitHostPort(hop); err == nil {
		hop = host
	} else if strings.HasPrefix(hop, "[") && strings.HasSuffix(hop, "]") {
		hop = hop[1 : len(hop)-1]
	}
	return parseIP(hop)
}

// forwardedFor returns the client in one element of Forwarded (RFC 7239, 5.2).
func forwardedFor(element string) (client string) {
	for pair := range strings.SplitSeq(element, ";") {
		name, value, _ := strings.Cut(message.TrimSpace(pair), "=")
		// A quoted host, which is the client's to choose, could hide a separator.
		if strings.Count(value, `"`)%2 == 1 || strings.Contains(value, `\`) {
			return ""
		}
		if message.EqualFold(name, "for") {
			if client != "" { // RFC 7239, 4: a second one has been smuggled in
				return ""
			}
			client = strings.Trim(value, `"`)
		}
	}
	return client
}
