package soak

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/websocket"
)

const (
	echoHeader   = "X-Job"
	plannedPanic = "a planned panic"
)

// newRouter serves jobs, and echoes WebSocket messages. It reports an upload that is wrong.
func newRouter(errorf func(string, ...any)) *ramjet.Router {
	r := ramjet.NewRouter()
	serve := func(c *ramjet.Context) error {
		j := parseJob(c.RawQuery())
		var err error
		if j.std {
			w, req := c.HTTP()
			err = j.serve(req.Body, w, w.Header().Set, http.NewResponseController(w).Flush)
		} else {
			err = j.serve(c.Body(), c, c.SetHeader, c.Flush)
		}
		if errors.Is(err, errWrong) {
			errorf("the upload of %s: %v", j.target(), err)
		}
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	r.GET("/job", serve)
	r.POST("/job", serve)
	r.GET("/echo", echoMessages)
	return r
}

func (j job) serve(body io.Reader, w io.Writer, setHeader func(name, value string), flush func() error) error {
	if j.trick == slowHandler {
		body = &slowReader{body, j.up/2 + 1, 0}
	}
	got, err := io.ReadAll(body)
	if err := compare(got, err, j.upload()); err != nil {
		return err
	}
	if j.trick == panicEarly {
		panic(plannedPanic)
	}
	setHeader(echoHeader, j.target())
	if j.trick == cached {
		setHeader("Cache-Control", "max-age=2")
	}
	if !j.chunked {
		setHeader("Content-Length", strconv.Itoa(j.down))
	}
	p := j.download()
	if j.chunked || j.trick == panicLate || j.trick == slowHandler {
		if _, err := w.Write(p[:len(p)/2]); err != nil {
			return err
		}
		if err := flush(); err != nil {
			return err
		}
		p = p[len(p)/2:]
	}
	switch j.trick {
	case panicLate:
		panic(plannedPanic)
	case slowHandler:
		time.Sleep(slowPause)
	}
	_, err = w.Write(p)
	return err
}

func echoMessages(c *ramjet.Context) error {
	conn, err := websocket.Upgrade(c, &websocket.Options{Compression: true})
	if err != nil {
		return err
	}
	for {
		typ, p, err := conn.Read(context.Background())
		if string(p) == plannedPanic {
			panic(plannedPanic)
		}
		if err != nil || conn.Write(context.Background(), typ, p) != nil {
			_ = conn.Close(websocket.StatusNormalClosure, "") // the peer has gone
			return nil
		}
	}
}

// panicLog is a log that keeps nothing, and fails the test on a panic that was not planned.
type panicLog struct{ testing.TB }

func newLogger(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(panicLog{t}, nil)) }

func (l panicLog) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(" panic=")) && !bytes.Contains(p, []byte(plannedPanic)) {
		l.Errorf("%s", p)
	}
	return len(p), nil
}
