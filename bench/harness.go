//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A harness holds what all scenarios share.
type harness struct {
	options
	serverCPU, loadCPU string
	dir                string // temporary: the certificate, and files for others' programs
	cert, key          string
	client, h2Client   *http.Client // for checks, never for load
}

func newHarness(opts options) (_ *harness, err error) {
	h := &harness{options: opts}
	if h.serverCPU, h.loadCPU, err = twoCPUs(); err != nil {
		return nil, err
	}
	if opts.profileDir != "" {
		if err := os.MkdirAll(opts.profileDir, 0o750); err != nil {
			return nil, err
		}
	}
	if h.dir, err = os.MkdirTemp("", "ramjet-bench"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	h.cert, h.key = filepath.Join(h.dir, "cert.pem"), filepath.Join(h.dir, "key.pem")
	roots, err := writeCertificate(h.cert, h.key)
	if err != nil {
		return nil, err
	}
	var h1, h2 http.Protocols
	h1.SetHTTP1(true)
	h2.SetHTTP2(true)
	h2.SetUnencryptedHTTP2(true)
	h.client, h.h2Client = newClient(roots, &h1), newClient(roots, &h2)
	return h, nil
}

func newClient(roots *x509.CertPool, p *http.Protocols) *http.Client {
	return &http.Client{
		Timeout:   time.Minute,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, Protocols: p, DisableCompression: true},
	}
}

func (h *harness) generatorFor(sc scenario, p *process) (generator, error) {
	if sc.driver() != "" {
		return driver{p, h.loadCPU}, nil
	}
	if sc.h2 {
		return newH2load(h.dir, h.loadCPU)
	}
	return newWrk(h.dir, h.loadCPU)
}

func (h *harness) close() { _ = os.RemoveAll(h.dir) }

// twoCPUs returns the first two CPUs that this process may run on, so that
// running the whole command under taskset chooses them.
func twoCPUs() (first, second string, err error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return "", "", err
	}
	if set.Count() < 2 {
		return "", "", errors.New("two cores are needed: one for the server and one for the load")
	}
	var cpus []string
	for i := 0; len(cpus) < 2; i++ {
		if set.IsSet(i) {
			cpus = append(cpus, strconv.Itoa(i))
		}
	}
	return cpus[0], cpus[1], nil
}
