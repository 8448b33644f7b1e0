//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ramjet/ramjet/bench/internal/app"
	"github.com/ramjet/ramjet/bench/internal/backend"
)

// check sends r once and verifies the reply. A load generator looks only at
// the status, and a server that sends the wrong thing may well be fast.
func (h *harness) check(ctx context.Context, p *process, r request) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url(r.path), nil)
	if err != nil {
		return err
	}
	if r.upload > 0 {
		req.Method, req.Body, req.ContentLength = http.MethodPost, io.NopCloser(app.Zeros(r.upload)), r.upload
	}
	if p.Name == nghttpdName {
		r.contentType = "" // it knows types only by a file's extension
	}
	for _, header := range r.headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	client := h.client
	if p.HTTP2 {
		client = h.h2Client
	}
	defer client.CloseIdleConnections()
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	return r.verify(resp)
}

// verify reads and closes resp, and compares it with the reply that r expects.
func (r request) verify(resp *http.Response) error {
	defer resp.Body.Close()
	if n, err := io.CopyN(io.Discard, resp.Body, r.download); err != nil {
		return fmt.Errorf("%s: got %d and %d of %d bytes: %w", r.path, resp.StatusCode, n, r.download, err)
	}
	if r.file > 0 {
		r.body = string(fileContent(r.file))
	}
	for _, name := range r.replyHeaders {
		if resp.Header.Get(name) == "" {
			return fmt.Errorf("%s: the reply has no %s", r.path, name)
		}
	}
	b, err := io.ReadAll(io.LimitReader(resp.Body, int64(len(r.body))+1<<10))
	if err != nil {
		return err
	}
	contentType, body := resp.Header.Get("Content-Type"), string(b)
	if r.contentType == app.JSONType {
		// Gin names a charset, and json.Encoder ends a value with a newline.
		contentType = strings.TrimSuffix(contentType, "; charset=utf-8")
		body = strings.TrimSuffix(body, "\n")
	}
	if resp.StatusCode != http.StatusOK || contentType != r.contentType || body != r.body {
		return fmt.Errorf("%s: got %d, %q, %.80q; want 200, %q, %.80q", r.path, resp.StatusCode, contentType, body, r.contentType, r.body)
	}
	return nil
}

// checkBackend verifies that the backend's delay is real. It judges by the
// quickest of many calls, because a busy machine can only lengthen them.
func checkBackend(addr string) (time.Duration, error) {
	pool := backend.NewPool(addr)
	defer pool.Close()
	times := make([]time.Duration, 200)
	for i := range times {
		begin := time.Now()
		if err := pool.Call(); err != nil {
			return 0, err
		}
		times[i] = time.Since(begin)
	}
	if least := slices.Min(times); least < backend.Delay || least > 2*backend.Delay {
		return 0, fmt.Errorf("the backend's quickest answer took %v, want about %v", least, backend.Delay)
	}
	return median(times), nil
}
