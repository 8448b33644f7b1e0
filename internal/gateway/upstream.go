package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/internal/layer"
)

// ParseUpstream checks an upstream's URL. Its scheme is http, https, or h2c for HTTP/2 in
// cleartext. Its path, if any, is put before that of each request.
func ParseUpstream(text string) (*url.URL, error) {
	// These come first, and do not quote the URL, because such parts may be secret.
	if strings.Contains(text, "@") {
		return nil, errors.New("an upstream's URL cannot have a user or password")
	}
	if strings.ContainsAny(text, "?#") {
		return nil, errors.New("an upstream's URL cannot have a query or fragment")
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "h2c" || u.Hostname() == "" {
		return nil, fmt.Errorf("upstream %q is not a URL such as http://127.0.0.1:3000", text)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, fmt.Errorf("upstream %q has a port outside 1 to 65535", text)
	}
	u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/"), strings.TrimSuffix(u.EscapedPath(), "/")
	return u, nil
}

// byProtocol is the last step to an upstream.
type byProtocol struct {
	usual, h2c *client.Client
	timeout    time.Duration
}

var errSilent = fmt.Errorf("no response in time: %w", context.DeadlineExceeded)

func (p byProtocol) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	c := p.usual
	if req.URL.Scheme == "h2c" || req.URL.Scheme == "http" && isGRPC(req) {
		if req.Header["Upgrade"] == nil { // which only HTTP/1 has
			c = p.h2c
		}
		own, u := *req, *req.URL
		req, own.URL, u.Scheme = &own, &u, "http"
	}
	switch {
	case p.timeout == 0:
		resp, err = c.RoundTrip(req)
	case layer.HasBody(req) || req.Header["Upgrade"] != nil:
		resp, err = layer.WithinIdle(p.timeout, errSilent, req, c.RoundTrip)
	default:
		return sendWithin(p.timeout, req, c)
	}
	if errors.Is(err, errInbound) {
		failure := layer.Describe(req, err)
		failure.Phase = client.PhaseRequest // so that it counts against no upstream
		return nil, failure
	}
	return resp, err
}

// isGRPC reports whether a request needs HTTP/2. gRPC-Web does not.
func isGRPC(req *http.Request) bool {
	if req.ProtoMajor < 2 {
		return false
	}
	rest, ok := strings.CutPrefix(req.Header.Get("Content-Type"), "application/grpc")
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}
