package app

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	gincors "github.com/gin-contrib/cors"
	ginid "github.com/gin-contrib/requestid"
	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v3"
	fibercors "github.com/gofiber/fiber/v3/middleware/cors"
	fiberlog "github.com/gofiber/fiber/v3/middleware/logger"
	fiberrecover "github.com/gofiber/fiber/v3/middleware/recover"
	fiberid "github.com/gofiber/fiber/v3/middleware/requestid"
	prom "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/middleware"
	"github.com/ramjet/ramjet/prometheus"
)

// Origin is the one that the middleware lets in.
const Origin = "https://app.example.com"

// withMiddleware serve PlainPath behind recovery, a request id, an access log that is formatted
// and then discarded, CORS and metrics. All log the same fields and keep the same series.
var withMiddleware = map[string]func(Config) error{
	"ramjet": serveRamjetMiddleware,
	"fiber":  serveFiberMiddleware,
	"gin":    serveGinMiddleware,
}

func serveRamjetMiddleware(cfg Config) error {
	r := ramjet.NewRouter()
	s := &ramjet.Server{Addr: cfg.Addr, Handler: r}
	measure, err := prometheus.Instrument(prom.NewRegistry(), s)
	if err != nil {
		return err
	}
	r.Use(
		middleware.Recover(),
		middleware.RequestID(middleware.RequestIDOptions{}),
		middleware.AccessLog(slog.New(slog.NewTextHandler(io.Discard, nil))),
		middleware.CORS(middleware.CORSOptions{Origins: []string{Origin}}),
		measure,
	)
	r.GET(PlainPath, func(c *ramjet.Context) error { return c.String(http.StatusOK, Hello) })
	return s.ListenAndServe()
}

func serveFiberMiddleware(cfg Config) error {
	m := newMetrics()
	a := fiber.New()
	a.Use(
		fiberrecover.New(),
		fiberid.New(),
		fiberlog.New(fiberlog.Config{
			Stream: io.Discard, TimeFormat: time.RFC3339,
			Format: "time=${time} level=INFO msg=request method=${method} path=${path} route=${route} status=${status} " +
				"bytes=${bytesSent} duration=${latency} client=${ip} request_id=${requestid}\n",
		}),
		fibercors.New(fibercors.Config{AllowOrigins: []string{Origin}}),
		func(c fiber.Ctx) error {
			start := m.begin()
			err := c.Next()
			m.end(start, c.Route().Path, c.Method(), c.Response().StatusCode(), len(c.Response().Body()))
			return err
		},
	)
	a.Get(PlainPath, func(c fiber.Ctx) error { return c.SendString(Hello) })
	return a.Listen(cfg.Addr, fiber.ListenConfig{DisableStartupMessage: true})
}

func serveGinMiddleware(cfg Config) error {
	m := newMetrics()
	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	if err := r.SetTrustedProxies(nil); err != nil {
		return err
	}
	r.Use(
		gin.Recovery(),
		ginid.New(),
		gin.LoggerWithConfig(gin.LoggerConfig{Output: io.Discard, Formatter: func(p gin.LogFormatterParams) string {
			// A formatter is not told the route, which here is the path.
			return fmt.Sprintf("time=%s level=INFO msg=request method=%s path=%s route=%s status=%d bytes=%d duration=%s client=%s request_id=%s\n",
				p.TimeStamp.Format(time.RFC3339), p.Method, p.Path, p.Path, p.StatusCode, p.BodySize, p.Latency, p.ClientIP, p.Request.Header.Get("X-Request-Id"))
		}}),
		gincors.New(gincors.Config{AllowOrigins: []string{Origin}}),
		func(c *gin.Context) {
			start := m.begin()
			c.Next()
			m.end(start, c.FullPath(), c.Request.Method, c.Writer.Status(), max(c.Writer.Size(), 0))
		},
	)
	r.GET(PlainPath, func(c *gin.Context) { c.String(http.StatusOK, Hello) })
	return onNetHTTP(cfg, r)
}

// metrics are the series of prometheus.Instrument, kept in client_golang's usual way.
type metrics struct {
	inFlight        prom.Gauge
	requests, bytes *prom.CounterVec
	durations       *prom.HistogramVec
}

func newMetrics() *metrics {
	in := promauto.With(prom.NewRegistry())
	return &metrics{
		inFlight: in.NewGauge(prom.GaugeOpts{Name: "requests_in_flight"}),
		requests: in.NewCounterVec(prom.CounterOpts{Name: "requests_total"}, []string{"route", "method", "status"}),
		bytes:    in.NewCounterVec(prom.CounterOpts{Name: "response_bytes_total"}, []string{"route", "method"}),
		durations: in.NewHistogramVec(prom.HistogramOpts{
			Name:    "request_duration_seconds",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}, []string{"route", "method"}),
	}
}

func (m *metrics) begin() time.Time {
	m.inFlight.Inc()
	return time.Now()
}

func (m *metrics) end(start time.Time, route, method string, status, size int) {
	m.inFlight.Dec()
	m.requests.WithLabelValues(route, method, strconv.Itoa(status)).Inc()
	m.bytes.WithLabelValues(route, method).Add(float64(size))
	m.durations.WithLabelValues(route, method).Observe(time.Since(start).Seconds())
}
