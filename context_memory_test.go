package ramjet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ramjet/ramjet"
)

// checkKept sends requests of one shape, so that each overwrites the one before
// in any buffer that is reused. Only then does it call the functions that keep
// returned, and compare with want, in which "#" stands for the request's mark.
func checkKept(t *testing.T, keep func(*ramjet.Context) (show func() string), want string) {
	t.Helper()
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		marks := []string{"AAA", "BBB", "CCC", "DDD"}
		kept := make(chan func() string, len(marks))
		r := ramjet.NewRouter()
		r.GET("/end", showRoute())
		for _, mark := range marks {
			r.Handle(mark, "/{plain}/{escaped}", func(c *ramjet.Context) error {
				kept <- keep(c)
				return nil
			})
		}
		p := serve(r)
		for _, m := range marks {
			p.check(routerCall{
				send:   strings.ReplaceAll("# http://#.test/#/%20#?plain=#&escaped=+#", "#", m),
				header: []string{"Name: " + m, "Cookie: c=" + m, asForm[0]},
				body:   "f=" + m,
				status: 200,
			})
		}
		p.check(routerCall{send: "GET /end", status: 200})
		for _, m := range marks {
			if got, want := routerAwait(t, kept)(), strings.ReplaceAll(want, "#", m); got != want {
				t.Errorf("kept %s\nwant %s", got, want)
			}
		}
	})
}

func TestContextStringsAreValidForEver(t *testing.T) {
	checkKept(t, func(c *ramjet.Context) func() string {
		kept := []string{c.Method(), c.Host(), c.Path(), c.RawQuery(), c.Param("plain"), c.Param("escaped"), c.Query("escaped"), c.Header("Name"), c.Cookie("c")}
		return func() string { return strings.Join(kept, "|") }
	}, "#|#.test|/#/ #|plain=#&escaped=+#|#| #| #|#|#")
}

func TestContextQueryValueSurvivesAsAMapKey(t *testing.T) {
	checkKept(t, func(c *ramjet.Context) func() string {
		kept := map[string]string{c.Query("plain"): c.Query("plain")}
		return func() string { return fmt.Sprint(kept) }
	}, "map[#:#]")
}

func TestContextBodyAndFormAreValidForEver(t *testing.T) {
	checkKept(t, func(c *ramjet.Context) func() string {
		body, err1 := c.BodyBytes()
		form, err2 := c.Form()
		return func() string { return fmt.Sprintf("%s %v %v", body, form, errors.Join(err1, err2)) }
	}, "f=# map[f:[#]] <nil>")
}

func TestContextNeverRecyclesAContextContext(t *testing.T) {
	checkKept(t, func(c *ramjet.Context) func() string {
		plain := c.Context()
		c.SetContext(context.WithValue(plain, bridgeKey{}, c.Method()))
		derived := c.Context()
		return func() string {
			return fmt.Sprint(plain.Value(bridgeKey{}), derived.Value(bridgeKey{}), plain.Err(), context.Cause(derived))
		}
	}, "<nil>#context canceled context canceled")
}

func TestContextNeverRecyclesWhatAnHTTPHandlerIsGiven(t *testing.T) {
	checkKept(t, func(c *ramjet.Context) func() string {
		w, r := c.HTTP()
		header := w.Header()
		header.Add("Mark", r.Method)
		return func() string {
			leaked, _ := io.ReadAll(r.Body)
			own := len(leaked) == 0 || string(leaked) == "f="+r.Method
			return fmt.Sprintln(r.Method, r.Host, r.URL.Path, r.Header["Name"], r.PathValue("plain"), header["Mark"], own)
		}
	}, "# #.test /#/ # [#] # [#] true\n")
}

func TestContextsOfConcurrentRequestsStayApart(t *testing.T) {
	const clients = 16
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		var arrived sync.WaitGroup
		arrived.Add(clients)
		r := ramjet.NewRouter()
		r.POST("/{id}", func(c *ramjet.Context) error {
			arrived.Done()
			arrived.Wait() // every request is read before any is looked at
			c.SetHeader("Seen", c.Param("id")+" "+c.Header("Name"))
			return echoBodyBytes(c)
		})
		first := serve(r)
		var peers [clients]*routerPeer
		for i := range peers {
			peers[i] = &routerPeer{t: t, server: first.server}
			peers[i].begin(routerCall{send: fmt.Sprint("POST /", i), header: []string{fmt.Sprint("Name: ", i)}}, 2)
			peers[i].write(fmt.Sprintf("%02d", i))
			peers[i].end()
		}
		for i, p := range peers {
			resp := p.stream()
			body, err := io.ReadAll(resp.Body)
			if seen := resp.Header.Get("Seen"); seen != fmt.Sprint(i, i) || string(body) != fmt.Sprintf("%02d", i) || err != nil {
				t.Errorf("client %d got %q and %q, %v", i, seen, body, err)
			}
		}
	})
}

func TestContextSlowReaderSlowsItsWriter(t *testing.T) {
	onEveryServer(t, func(t *testing.T, serve routerServe) {
		var total, bound int64 = 128 << 20, 64 << 20 // the bound is far above what sockets buffer
		if strings.Contains(t.Name(), "-h2") || strings.Contains(t.Name(), "-h3") {
			total, bound = 4<<20, 1<<20 // or what the window allows
		}
		var read atomic.Int64
		result := make(chan error, 1)
		r := ramjet.NewRouter()
		r.GET("/", func(c *ramjet.Context) error {
			block := make([]byte, 256<<10)
			var err error
			for sent := int64(0); sent < total && err == nil; sent += int64(len(block)) {
				if _, err = c.Write(block); sent-read.Load() > bound {
					err = fmt.Errorf("wrote %d bytes when %d had been read", sent, read.Load())
				}
			}
			result <- err
			return err
		})
		p := serve(r)
		p.begin(routerCall{send: "GET /"}, 0)
		body, buf := p.stream().Body, make([]byte, 16<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = body.Read(buf)
			read.Add(int64(n))
		}
		if err := routerAwait(t, result); err != nil || read.Load() != total {
			t.Errorf("read %d of %d bytes: %v", read.Load(), total, err)
		}
	})
}
