//go:build linux

package drive

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go/http3"
)

// overHTTP3 is quic-go's client, which costs about as much as the servers do.
func overHTTP3(cfg Config) (Result, error) {
	cert, err := os.ReadFile(cfg.Cert)
	if err != nil {
		return Result{}, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	ctx, cancel := context.WithTimeout(context.Background(), cfg.Duration+patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+cfg.Addr+cfg.Path, nil)
	if err != nil {
		return Result{}, err
	}
	get := func(t *http3.Transport, body *bytes.Buffer) error {
		resp, err := t.RoundTrip(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body.Reset()
		if _, err = body.ReadFrom(resp.Body); err == nil && (resp.StatusCode != http.StatusOK || body.String() != cfg.Body) {
			return fmt.Errorf("wrong reply: %d %q", resp.StatusCode, body)
		}
		return err
	}
	conns := make([]*http3.Transport, cfg.Conns)
	for i := range conns {
		conns[i] = &http3.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true}
		defer conns[i].Close()
		if err := get(conns[i], new(bytes.Buffer)); err != nil {
			return Result{}, err
		}
	}
	return cfg.timed(func() (int64, error) {
		var (
			requests atomic.Int64
			callers  sync.WaitGroup
		)
		over, errs := after(cfg.Duration), make([]error, cfg.Conns*cfg.Streams)
		for i := range errs {
			callers.Go(func() {
				for body := new(bytes.Buffer); errs[i] == nil && !over(); requests.Add(1) {
					errs[i] = get(conns[i%cfg.Conns], body)
				}
			})
		}
		callers.Wait()
		return requests.Load(), errors.Join(errs...)
	})
}
