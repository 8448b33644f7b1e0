package middleware

import (
	"cmp"
	"strconv"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/internal/message"
)

// SecurityOptions are the settings of [SecurityHeaders]. The zero value suits an API, and pages
// that load only from their own origin. For each text, "-" leaves its header out.
type SecurityOptions struct {
	ContentSecurityPolicy   string // empty means "default-src 'self'; frame-ancestors 'none'"
	FrameOptions            string // empty means "DENY"
	ReferrerPolicy          string // empty means "strict-origin-when-cross-origin"
	CrossOriginOpenerPolicy string // empty means "same-origin"

	// HSTS, if not 0, is how long browsers must use only HTTPS with this host, and with its
	// subdomains if HSTSSubdomains. That cannot be taken back, so it is off by default.
	HSTS           time.Duration
	HSTSSubdomains bool
}

// SecurityHeaders sets the headers that keep browsers from framing the responses, guessing their
// types and running foreign scripts in them. A handler may set other values.
func SecurityHeaders(opts SecurityOptions) ramjet.Middleware {
	require(opts.HSTS == 0 || opts.HSTS >= time.Second, "SecurityOptions.HSTS", "is less than a second")
	require(opts.HSTS > 0 || !opts.HSTSSubdomains, "SecurityOptions.HSTSSubdomains", "needs HSTS")
	headers := [][2]string{{"X-Content-Type-Options", "nosniff"}}
	add := func(option, name, value, usual string) {
		require(message.IsValue(value), "SecurityOptions."+option, "has a line break or another control character")
		if value != "-" {
			headers = append(headers, [2]string{name, cmp.Or(value, usual)})
		}
	}
	add("ContentSecurityPolicy", "Content-Security-Policy", opts.ContentSecurityPolicy, "default-src 'self'; frame-ancestors 'none'")
	add("FrameOptions", "X-Frame-Options", opts.FrameOptions, "DENY")
	add("ReferrerPolicy", "Referrer-Policy", opts.ReferrerPolicy, "strict-origin-when-cross-origin")
	add("CrossOriginOpenerPolicy", "Cross-Origin-Opener-Policy", opts.CrossOriginOpenerPolicy, "same-origin")
	if opts.HSTS > 0 {
		rule := "max-age=" + strconv.FormatInt(int64(opts.HSTS/time.Second), 10)
		if opts.HSTSSubdomains {
			rule += "; includeSubDomains"
		}
		headers = append(headers, [2]string{"Strict-Transport-Security", rule})
	}
	return around(func(c *ramjet.Context, next ramjet.Handler) error {
		for _, h := range headers {
			c.SetHeader(h[0], h[1])
		}
		return next(c)
	})
}
