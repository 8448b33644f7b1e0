package client

import (
	"errors"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/idna"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/transport"
)

// None of these quotes the URL, which may have secrets.
var (
	errScheme  = errors.New(`the URL must start with "http://" or "https://"`)
	errHost    = errors.New("the URL has no valid host and port")
	errControl = errors.New("the URL has a control character")
	errEscape  = errors.New(`the URL's path has a "%" that starts no escape`)
)

// A destination is a URL taken apart. An everyday one costs no allocation, which is
// why package url sees only the unusual parts.
type destination struct {
	secure     bool
	host, port string // host as in transport.Route
	authority  string // for the Host field
	target     string
	user       *url.Userinfo
}

func (d *destination) route() transport.Route {
	return transport.Route{Host: d.host, Port: d.port, Secure: d.secure}
}

func parseURL(text string) (d destination, err error) {
	scheme, rest, _ := strings.Cut(text, "://")
	end := authorityEnd(rest)
	if err := d.setOrigin(scheme, rest[:end]); err != nil {
		return d, err
	}
	if rest, _, _ = strings.Cut(rest[end:], "#"); !strings.HasPrefix(rest, "/") {
		rest = "/" + rest
	}
	d.target, err = escapeTarget(rest)
	return d, err
}

func authorityEnd(s string) int {
	for i := range len(s) {
		if c := s[i]; c == '/' || c == '?' || c == '#' {
			return i
		}
	}
	return len(s)
}

func (d *destination) setOrigin(scheme, authority string) (err error) {
	if d.secure = message.EqualFold(scheme, "https"); !d.secure && scheme != "http" && !message.EqualFold(scheme, "http") {
		return errScheme
	}
	var plain bool
	if d.host, d.port, plain = splitPlainAuthority(authority); plain {
		d.authority = authority
	} else if d.host, d.port, d.user, err = splitAuthority(authority); err == nil {
		d.authority = joinAuthority(d.host, d.port)
	} else {
		return err
	}
	switch {
	case d.port != "":
	case d.secure:
		d.port = "443"
	default:
		d.port = "80"
	}
	return nil
}

// splitPlainAuthority takes a name or an IPv4 address that is in its final form,
// perhaps with a port.
func splitPlainAuthority(s string) (host, port string, ok bool) {
	for i := range len(s) {
		switch c := s[i]; {
		case c == ':':
			return s[:i], s[i+1:], i > 0 && isPort(s[i+1:])
		case c-'a' > 'z'-'a' && c-'0' > 9 && c != '.' && c != '-':
			return "", "", false
		}
	}
	return s, "", s != ""
}

func isPort(s string) bool {
	n, ok := message.ParseLength(s)
	return ok && n <= 65535
}

func splitAuthority(authority string) (host, port string, user *url.Userinfo, err error) {
	if host, port, ok := splitPlainAuthority(authority); ok {
		return host, port, nil, nil
	}
	u, err := url.Parse("http://" + authority)
	if err == nil {
		host, err = asciiHost(u.Hostname())
	}
	if err != nil || host == "" || u.Port() != "" && !isPort(u.Port()) {
		return "", "", nil, errHost
	}
	return host, u.Port(), u.User, nil
}

func asciiHost(host string) (string, error) {
	address, zone, zoned := strings.Cut(host, "%")
	var err error
	if strings.ContainsFunc(address, func(r rune) bool { return r > 0x7f }) {
		address, err = idna.Lookup.ToASCII(address)
	}
	if address = strings.ToLower(address); err != nil || !message.IsHost([]byte(address)) {
		return "", errHost
	}
	if zoned {
		address += "%" + zone
	}
	return address, nil
}

// joinAuthority leaves out an IPv6 zone, which means nothing to the server.
func joinAuthority(host, port string) string {
	if strings.Contains(host, ":") {
		host, _, _ = strings.Cut(host, "%")
		host = "[" + host + "]"
	}
	if port == "" {
		return host
	}
	return host + ":" + port
}

// unsendable has the bytes that are escaped wherever they stand in a target (2), or
// only in its path (1), where servers refuse them.
var unsendable = func() (t [256]uint8) {
	for c := range t {
		switch {
		case c <= ' ' || c >= 0x7f:
			t[c] = 2
		case strings.ContainsRune("\"<>\\^`{|}", rune(c)):
			t[c] = 1
		}
	}
	return t
}()

// escapeTarget leaves what is escaped already, and all that need not be, as it is.
func escapeTarget(target string) (string, error) {
	var worst uint8
	for i := range len(target) {
		worst |= unsendable[target[i]]
	}
	if worst == 0 && strings.IndexByte(target, '%') < 0 {
		return target, nil
	}
	path, _, _ := strings.Cut(target, "?")
	if !message.ValidEscapes(path) {
		return "", errEscape
	}
	var escaped []byte
	for i := range len(target) {
		switch c := target[i]; {
		case unsendable[c] == 0 || unsendable[c] == 1 && i > len(path):
			if escaped != nil {
				escaped = append(escaped, c)
			}
		case c < ' ' || c == 0x7f:
			return "", errControl
		default:
			if escaped == nil {
				escaped = []byte(target[:i])
			}
			const digits = "0123456789ABCDEF"
			escaped = append(escaped, '%', digits[c>>4], digits[c&15])
		}
	}
	if escaped != nil {
		return string(escaped), nil
	}
	return target, nil
}

// url returns d as package url has it, without its user.
func (d *destination) url() *url.URL {
	u := new(url.URL)
	d.fill(u)
	return u
}

func (d *destination) fill(u *url.URL) {
	if u.Scheme, u.Host = "http", d.authority; d.secure {
		u.Scheme = "https"
	}
	if strings.Contains(d.host, "%") {
		u.Host = net.JoinHostPort(d.host, d.port)
	}
	var hasQuery bool
	u.RawPath, u.RawQuery, hasQuery = strings.Cut(d.target, "?")
	if u.Path = u.RawPath; strings.Contains(u.RawPath, "%") {
		u.Path, _ = url.PathUnescape(u.RawPath) // escapeTarget has checked it
	}
	u.ForceQuery = hasQuery && u.RawQuery == ""
}
