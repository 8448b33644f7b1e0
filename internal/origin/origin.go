// Package origin matches the Origin field (RFC 6454) against those that are allowed.
package origin

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// Check returns an error unless pattern is "*", "null", or an origin such as
// "https://example.com", whose host may begin with "*.".
func Check(pattern string) error {
	if pattern == "*" || pattern == "null" {
		return nil
	}
	plain := strings.Replace(pattern, "://*.", "://", 1)
	u, err := url.Parse(plain)
	if err != nil || u.Hostname() == "" || strings.Contains(plain, "*") || !message.EqualFold(plain, u.Scheme+"://"+u.Host) {
		return fmt.Errorf("%q is not an origin such as https://example.com or https://*.example.com", pattern)
	}
	return nil
}

// Matches reports whether an Origin fits one of the patterns.
func Matches(patterns []string, origin string) bool {
	origin = withoutDefaultPort(origin)
	for _, pattern := range patterns {
		before, after, wild := strings.Cut(withoutDefaultPort(pattern), "*")
		if pattern == "*" || !wild && message.EqualFold(before, origin) {
			return true
		}
		if end := len(origin) - len(after); wild && end > len(before) &&
			message.EqualFold(origin[:len(before)], before) && message.EqualFold(origin[end:], after) &&
			message.IsToken(origin[len(before):end]) {
			return true
		}
	}
	return false
}

// IsSame reports whether an Origin is that of a request's Host. Without TLS the scheme
// cannot be told, since a proxy may have taken that off.
func IsSame(origin, host string, secure bool) bool {
	return host != "" && !strings.Contains(host, "*") &&
		(Matches([]string{"https://" + host}, origin) || !secure && Matches([]string{"http://" + host}, origin))
}

func withoutDefaultPort(origin string) string {
	if strings.HasPrefix(origin, "https:") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}
