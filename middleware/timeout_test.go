package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	st "github.com/ramjet/ramjet/internal/servertest"
	"github.com/ramjet/ramjet/middleware"
)

const tooLong = "the request took too long\n"

func TestDeadlineEndsTheContext(t *testing.T) {
	type key struct{}
	r := routerWith(func(next ramjet.Handler) ramjet.Handler {
		return func(c *ramjet.Context) error {
			err := next(c)
			if _, bounded := c.Context().Deadline(); bounded || c.Context().Value(key{}) != "set inside" {
				t.Error("the middleware outside has the deadline, or lacks the value")
			}
			return err
		}
	})
	r.GET("/", func(c *ramjet.Context) error {
		c.SetContext(context.WithValue(c.Context(), key{}, "set inside"))
		<-c.Context().Done()
		return fmt.Errorf("asking the database: %w", c.Context().Err())
	}, middleware.Deadline(time.Millisecond))
	st.CheckEverywhere(t, r, st.Call{Send: "GET /", Status: 503})
}

func TestTimeoutPassesWhatComesInTime(t *testing.T) {
	r := routerWith(middleware.Recover(), middleware.SecurityHeaders(middleware.SecurityOptions{}), middleware.Timeout(time.Hour))
	r.POST("/echo/{id}", func(c *ramjet.Context) error {
		body, err := c.BodyBytes()
		if err != nil {
			return err
		}
		return c.String(http.StatusCreated, c.Param("id")+string(body))
	}, middleware.Timeout(time.Hour))
	r.GET("/silent", func(c *ramjet.Context) error {
		w, _ := c.HTTP()
		w.Header().Del("X-Frame-Options")
		c.SetHeader("X-Inner", "set")
		return nil
	})
	r.GET("/error", func(c *ramjet.Context) error {
		c.Attachment("a")
		return &ramjet.Error{Status: http.StatusTeapot}
	})
	r.GET("/panic", func(*ramjet.Context) error { panic("in time") })
	r.GET("/exit", func(*ramjet.Context) error { runtime.Goexit(); return nil })
	r.GET("/abort", func(*ramjet.Context) error { return http.ErrAbortHandler })
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		c.Check(
			st.Call{Send: "POST /echo/a", Body: "b", Status: 201, Want: "ab", WantHeader: lines("X-Frame-Options: DENY")},
			st.Call{Send: "GET /silent", Status: 200, WantHeader: lines("X-Inner: set", "X-Frame-Options: ")},
			st.Call{Send: "GET /error", Status: 418, WantHeader: lines("Content-Disposition: ", "X-Content-Type-Options: nosniff")},
			st.Call{Send: "GET /panic", Status: 500},
			st.Call{Send: "GET /exit", Cut: true},
			st.Call{Send: "GET /abort", Cut: true},
		)
		c.Log.Await(t, "timeout_test.go") // the stack is the handler's
	})
}

func TestLateHandlerCannotTouchTheAnswer(t *testing.T) {
	endings := map[string]ramjet.Handler{
		"ok":    text("late"),
		"503":   func(c *ramjet.Context) error { return c.String(http.StatusServiceUnavailable, "late") },
		"abort": func(*ramjet.Context) error { return http.ErrAbortHandler },
		"error": func(*ramjet.Context) error { return errors.New("late error") },
		"panic": func(*ramjet.Context) error { panic("late panic") },
		"detached": func(c *ramjet.Context) error {
			c.SetContext(context.WithoutCancel(c.Context()))
			return c.String(http.StatusOK, "late")
		},
	}
	st.Everywhere(t, func(t *testing.T, m st.Mode) {
		// The handler runs on between the time-out and the end of its request, where it could do most harm.
		answered, ended := make(chan struct{}, 1), make(chan struct{}, 1)
		r := routerWith(func(next ramjet.Handler) ramjet.Handler {
			return func(c *ramjet.Context) error {
				c.SetHeader("X-Outer", "kept")
				err := next(c)
				answered <- struct{}{}
				<-ended
				return err
			}
		}, middleware.Timeout(time.Millisecond), func(next ramjet.Handler) ramjet.Handler {
			return func(c *ramjet.Context) error {
				defer func() { ended <- struct{}{} }()
				c.SetHeader("X-Inner", "lost")
				<-answered
				return next(c)
			}
		})
		var rendered atomic.Int64
		r.OnError(func(*ramjet.Context, error) { rendered.Add(1) })
		for name, h := range endings {
			r.GET("/"+name, h)
			r.GET("/filtered/"+name, h, passThrough, compress)
		}
		c := st.Start(t, m, r).Caller()
		for name := range endings {
			for _, prefix := range lines("GET /", "GET /filtered/") {
				c.Do(st.Call{Send: prefix + name, Status: 503, Want: tooLong, WantHeader: lines("X-Outer: kept", "X-Inner: ")})
			}
		}
		if got, want := rendered.Load(), int64(2*len(endings)); got != want {
			t.Errorf("OnError was called %d times for %d requests", got, want)
		}
		c.Log.Await(t, "late error")
		c.Log.Await(t, "late panic")
	})
}

func TestHandlerThatEndsAsTheTimeoutFires(t *testing.T) {
	const limit = 2 * time.Millisecond
	r := routerWith(compress, middleware.Timeout(limit))
	r.GET("/{early}", func(c *ramjet.Context) error {
		early, _ := time.ParseDuration(c.Param("early"))
		deadline, _ := c.Context().Deadline()
		c.SetHeader("X-Inner", "set")
		for time.Until(deadline) > early {
			runtime.Gosched()
		}
		return c.String(http.StatusOK, "done")
	})
	st.Run(t, cleartext, func(t *testing.T, m st.Mode) {
		c := st.Start(t, m, r).Caller()
		for i := range 100 {
			res := c.Do(st.Call{Send: fmt.Sprintf("GET /%dus", i*i/20-5)})
			if got := fmt.Sprint(res.Status, " ", res.Body, res.Header["X-Inner"]); got != "200 done[set]" && got != "503 "+tooLong+"[]" {
				t.Fatalf("got %q", got)
			}
		}
		if c.Log.String() != "" {
			t.Errorf("logged %s", c.Log)
		}
	})
}

func TestResponseThatHasBegunIsFinished(t *testing.T) {
	st.Run(t, cleartext, func(t *testing.T, m st.Mode) {
		st.Timed(t, func(t testing.TB, d time.Duration) {
			r := routerWith(middleware.Timeout(d))
			r.GET("/{end}", func(c *ramjet.Context) error {
				_, _ = io.WriteString(c, "begun, ")
				if <-c.Context().Done(); c.Param("end") == "error" {
					return c.Context().Err()
				}
				return c.String(http.StatusOK, "finished")
			})
			st.Start(t, m, r).Caller().Check(
				st.Call{Send: "GET /well", Status: 200, Want: "begun, finished"},
				st.Call{Send: "GET /error", Cut: true},
			)
		})
	})
}

func TestTimeoutAnswersAStalledUpload(t *testing.T) {
	st.Run(t, st.Engines(), func(t *testing.T, m st.Mode) {
		read := make(chan error, 1)
		r := routerWith(middleware.Timeout(20 * time.Millisecond))
		r.POST("/", func(c *ramjet.Context) error {
			_, err := c.BodyBytes()
			read <- err
			return err
		})
		conn := st.Start(t, m, r).Dial()
		conn.Send(st.Head("POST", "/", "Content-Length: 10") + "half")
		conn.Expect(http.StatusServiceUnavailable, tooLong)
		if st.Receive(t, read, "the read to end") == nil {
			t.Error("half a body was read as whole")
		}
	})
}
