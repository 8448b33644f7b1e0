package http3_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/client"
	"github.com/ramjet/ramjet/http3"
)

// A client starts over TCP, and moves to HTTP/3 once the server has announced it.
func Example() {
	donor := httptest.NewTLSServer(nil) // for its certificate
	donor.Close()
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())

	srv := &ramjet.Server{
		Handler:   http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }),
		TLSConfig: &tls.Config{Certificates: donor.TLS.Certificates},
	}
	tcp, udp, err := http3.Listen("127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = http3.ServeTLS(srv, tcp, udp, "", "", nil) }()
	defer srv.Close()

	transport, err := http3.NewTransport(http3.TransportConfig{TLSConfig: &tls.Config{RootCAs: roots}})
	if err != nil {
		log.Fatal(err)
	}
	defer transport.Close()
	c, err := client.New(client.Config{Transport: transport})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var last string
	for last != "HTTP/3.0" {
		resp, err := c.Get(context.Background(), "https://"+tcp.Addr().String())
		if err != nil {
			log.Fatal(err)
		}
		proto, err := io.ReadAll(resp)
		if resp.Close(); err != nil {
			log.Fatal(err)
		}
		if string(proto) != last {
			last = string(proto)
			fmt.Println(last)
		}
	}
	// Output:
	// HTTP/2.0
	// HTTP/3.0
}

func ExampleListenAndServeTLS() {
	router := ramjet.NewRouter()
	router.GET("/", func(c *ramjet.Context) error { return c.String(http.StatusOK, "hello") })
	srv := &ramjet.Server{Addr: "127.0.0.1:8443", Handler: router}
	log.Fatal(http3.ListenAndServeTLS(srv, "cert.pem", "key.pem", nil))
}
