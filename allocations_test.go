//go:build !race

package ramjet_test

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
)

// The counts are of the whole process, for a request over a real socket.
func TestAllocationsPerRequest(t *testing.T) {
	router := ramjet.NewRouter()
	router.Use(func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error {
			c.SetHeader("X-Frame-Options", "DENY")
			return next(c)
		}
	})
	router.GET("/static", func(c *ramjet.Context) error { return c.String(http.StatusOK, "done") })
	router.GET("/json", func(c *ramjet.Context) error { return c.JSON(http.StatusOK, "done") })
	router.GET("/users/{id}/posts/{post}", func(c *ramjet.Context) error {
		if c.Param("id") != "42" || c.Param("post") != "7" || c.Query("page") != "2" || c.Header("accept") != "*/*" || c.Path() == "" {
			return c.String(http.StatusBadRequest, "wrong")
		}
		return c.String(http.StatusOK, "done")
	})

	engines := map[string]ramjet.Engine{"portable": ramjet.EnginePortable}
	if runtime.GOOS == "linux" {
		engines["loop"] = ramjet.EngineEventLoop
	}
	for name, engine := range engines {
		t.Run(name, func(t *testing.T) {
			ln, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			server := &ramjet.Server{Handler: router, Engine: engine, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
			go func() { _ = server.Serve(ln) }()
			defer server.Close()
			conn, err := net.Dial("tcp", ln.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()

			for target, want := range map[string]float64{"/static": 0, "/json": 0, "/users/42/posts/7?page=2": 1} {
				request := []byte("GET " + target + " HTTP/1.1\r\nHost: h\r\nAccept: */*\r\n\r\n")
				reply := make([]byte, 1024)
				got := testing.AllocsPerRun(500, func() {
					_, _ = conn.Write(request)
					if n, err := conn.Read(reply); !bytes.Contains(reply[:n], []byte("done")) {
						t.Fatalf("got %q, %v", reply[:n], err)
					}
				})
				if got > want {
					t.Errorf("%s: %v allocations, want at most %v", target, got, want)
				}
			}
		})
	}
}

func TestAllocationsPerHTTP2Request(t *testing.T) {
	router := ramjet.NewRouter()
	router.GET("/static", func(c *ramjet.Context) error { return c.String(http.StatusOK, "done") })
	for _, m := range st.H2(st.Engines()) {
		if m.TLS {
			continue // crypto/tls allocates for each record that it reads
		}
		t.Run(m.String(), func(t *testing.T) {
			p := st.Start(t, m, router, func(s *ramjet.Server) { s.ReadTimeout, s.WriteTimeout = time.Minute, time.Minute }).Peer()
			p.KeepsCredit = true
			p.Get("/static").Expect(http.StatusOK, "done") // from here on, every field is indexed
			request, reply := p.Capture(func() { p.Get("/static") }), make([]byte, 1024)
			id := request[5:9]
			got := testing.AllocsPerRun(500, func() {
				_, _ = p.Conn.Raw.Write(request)
				if n, err := p.Conn.Raw.Read(reply); !bytes.HasSuffix(reply[:n], []byte("done")) {
					t.Fatalf("got %q, %v", reply[:n], err)
				}
				binary.BigEndian.PutUint32(id, binary.BigEndian.Uint32(id)+2)
			})
			if got > 0 {
				t.Errorf("%v allocations, want none", got)
			}
		})
	}
}
