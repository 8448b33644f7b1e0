package conformance

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gingzip "github.com/gin-contrib/gzip"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	chimw "github.com/go-chi/chi/v5/middleware"
	"github.com/labstack/echo/v4"
	echomw "github.com/labstack/echo/v4/middleware"
)

// The three apps offer the same routes, each in its framework's own idiom, and
// know nothing of Ramjet.
var apps = map[string]func(*backend) http.Handler{"gin": ginApp, "echo": echoApp, "chi": chiApp}

const (
	bodyLimit = 1 << 10
	// shortTimeout always passes: the handlers behind it wait for it.
	shortTimeout = time.Millisecond
)

var longText = strings.Repeat("All work and no play. ", 10_000)

// A backend is what an app needs from its test.
type backend struct {
	static string        // a folder of files
	events chan string   // what /events sends, until it is closed
	gone   chan struct{} // closed when /events sees its client leave
}

func newBackend(t *testing.T) *backend {
	b := &backend{static: t.TempDir(), events: make(chan string, 1), gone: make(chan struct{})}
	for name, content := range map[string]string{"site.css": "0123456789", "long.txt": longText} {
		must(t, os.WriteFile(filepath.Join(b.static, name), []byte(content), 0o644))
	}
	return b
}

// nextEvent waits for an event, the end of the events, or the client to leave.
func (b *backend) nextEvent(r *http.Request) (string, bool) {
	select {
	case event, ok := <-b.events:
		return event, ok
	case <-r.Context().Done():
		close(b.gone)
		return "", false
	}
}

type user struct {
	Name string `json:"name" form:"name" binding:"required"`
	Age  int    `json:"age" form:"age"`
}

func describeUpload(title string, h *multipart.FileHeader) string {
	f, err := h.Open()
	if err != nil {
		return err.Error()
	}
	defer f.Close()
	return title + " " + h.Filename + " " + digest(f)
}

func digest(r io.Reader) string {
	sum := sha256.New()
	n, err := io.Copy(sum, r)
	return fmt.Sprintf("%d %x %v", n, sum.Sum(nil), err)
}

// echoLine takes over the connection and repeats one line.
func echoLine(w http.ResponseWriter, _ *http.Request) {
	conn, rw, err := w.(http.Hijacker).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: line\r\n\r\n")
	line, _ := rw.ReadString('\n')
	fmt.Fprint(conn, line)
}

func withTrailer(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Trailer", "Checksum")
	fmt.Fprint(w, "checked")
	w.Header().Set("Checksum", "abc")
}

func ginApp(b *backend) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	r.HandleMethodNotAllowed = true
	r.MaxMultipartMemory = 64 << 10 // larger uploads go to disk
	r.Use(gin.LoggerWithWriter(io.Discard), gin.RecoveryWithWriter(io.Discard))

	r.Group("/users").GET("/:id", func(c *gin.Context) {
		c.String(http.StatusOK, "%s %s %s %s", c.Param("id"), c.Query("q"), c.Request.Host, c.ClientIP())
	})
	r.GET("/tree/*path", func(c *gin.Context) { c.String(http.StatusOK, c.Param("path")) })
	r.POST("/bind", func(c *gin.Context) {
		var u user
		if c.Bind(&u) == nil {
			c.JSON(http.StatusCreated, u)
		}
	})
	r.POST("/upload", func(c *gin.Context) {
		h, err := c.FormFile("file")
		if err != nil {
			c.AbortWithStatus(http.StatusBadRequest)
			return
		}
		c.String(http.StatusOK, describeUpload(c.PostForm("title"), h))
	})
	r.POST("/limited", func(c *gin.Context) {
		c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, bodyLimit)
		if _, err := c.GetRawData(); err != nil {
			c.Status(http.StatusRequestEntityTooLarge)
		}
	})
	r.GET("/cookie", func(c *gin.Context) {
		old, _ := c.Cookie("visit")
		c.SetCookie("visit", old+"1", 60, "/", "", false, true)
		c.SetCookie("theme", "dark", 0, "/", "", false, false)
		c.Status(http.StatusNoContent)
	})
	r.GET("/old", func(c *gin.Context) { c.Redirect(http.StatusFound, "/new") })
	r.GET("/private", gin.BasicAuth(gin.Accounts{"ann": "pw"}), func(c *gin.Context) { c.String(http.StatusOK, "welcome") })
	r.GET("/panic", func(*gin.Context) { panic("boom") })
	r.GET("/gzip", gingzip.Gzip(gingzip.DefaultCompression), func(c *gin.Context) { c.String(http.StatusOK, longText) })
	r.GET("/slow", gin.WrapH(http.TimeoutHandler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		<-b.events // returning at once would race with the time-out's answer
	}), shortTimeout, "too slow")))
	r.GET("/events", func(c *gin.Context) {
		left := c.Stream(func(io.Writer) bool {
			event, ok := b.nextEvent(c.Request)
			if ok {
				c.SSEvent("tick", event)
			}
			return ok
		})
		if left { // Gin noticed between two events
			close(b.gone)
		}
	})
	r.GET("/upgrade", gin.WrapF(echoLine))
	r.GET("/trailer", gin.WrapF(withTrailer))
	r.Static("/static", b.static)
	return r
}

func echoApp(b *backend) http.Handler {
	e := echo.New()
	e.Logger.SetOutput(io.Discard)
	e.Use(echomw.Recover(), echomw.Secure(), echomw.CORS())

	e.Group("/users").GET("/:id", func(c echo.Context) error {
		return c.String(http.StatusOK, strings.Join([]string{c.Param("id"), c.QueryParam("q"), c.Request().Host, c.RealIP()}, " "))
	})
	e.GET("/tree/*", func(c echo.Context) error { return c.String(http.StatusOK, c.Param("*")) })
	e.POST("/bind", func(c echo.Context) error {
		var u user
		if err := c.Bind(&u); err != nil {
			return err
		}
		return c.JSON(http.StatusCreated, u)
	})
	e.POST("/upload", func(c echo.Context) error {
		h, err := c.FormFile("file")
		if err != nil {
			return echo.ErrBadRequest
		}
		return c.String(http.StatusOK, describeUpload(c.FormValue("title"), h))
	})
	e.POST("/limited", func(c echo.Context) error {
		_, err := io.ReadAll(c.Request().Body)
		return err
	}, echomw.BodyLimit(fmt.Sprint(bodyLimit, "B")))
	e.GET("/cookie", func(c echo.Context) error {
		old, err := c.Cookie("visit")
		if err != nil {
			return err
		}
		c.SetCookie(&http.Cookie{Name: "visit", Value: old.Value + "1", HttpOnly: true})
		c.SetCookie(&http.Cookie{Name: "theme", Value: "dark"})
		return c.NoContent(http.StatusNoContent)
	})
	e.GET("/old", func(c echo.Context) error { return c.Redirect(http.StatusFound, "/new") })
	e.GET("/private", func(c echo.Context) error { return c.String(http.StatusOK, "welcome") },
		echomw.BasicAuth(func(name, password string, _ echo.Context) (bool, error) {
			return name == "ann" && password == "pw", nil
		}))
	e.GET("/panic", func(echo.Context) error { panic("boom") })
	e.GET("/gzip", func(c echo.Context) error { return c.String(http.StatusOK, longText) }, echomw.Gzip())
	e.GET("/slow", func(c echo.Context) error {
		<-c.Request().Context().Done()
		return c.Request().Context().Err()
	}, echomw.ContextTimeout(shortTimeout))
	e.GET("/events", func(c echo.Context) error {
		c.Response().Header().Set(echo.HeaderContentType, "text/event-stream")
		for event, ok := b.nextEvent(c.Request()); ok; event, ok = b.nextEvent(c.Request()) {
			fmt.Fprintf(c.Response(), "data:%s\n\n", event)
			c.Response().Flush()
		}
		return nil
	})
	e.GET("/upgrade", echo.WrapHandler(http.HandlerFunc(echoLine)))
	e.GET("/trailer", echo.WrapHandler(http.HandlerFunc(withTrailer)))
	e.Match([]string{http.MethodGet, http.MethodHead}, "/static/*", echo.StaticDirectoryHandler(os.DirFS(b.static), false))
	return e
}

var (
	chiLogger = chimw.RequestLogger(&chimw.DefaultLogFormatter{Logger: quiet, NoColor: true})
	// Recoverer prints stack traces unless the request's log entry takes them.
	chiSilence = chimw.RequestLogger(logFormatter(func(int, int) {}))
)

// A logFormatter is told each response's status and size.
type logFormatter func(status, size int)

func (f logFormatter) NewLogEntry(*http.Request) chimw.LogEntry { return f }
func (f logFormatter) Panic(any, []byte)                        {}

func (f logFormatter) Write(status, size int, _ http.Header, _ time.Duration, _ any) { f(status, size) }

func chiApp(b *backend) http.Handler {
	r := chi.NewRouter()
	r.Use(chimw.RequestID, chimw.ClientIPFromRemoteAddr, chiLogger, chiSilence, chimw.Recoverer)

	r.Route("/users", func(r chi.Router) {
		r.Get("/{id}", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintln(w, chi.URLParam(r, "id"), r.URL.Query().Get("q"), r.Host, chimw.GetClientIP(r.Context()), r.Pattern)
		})
	})
	r.Get("/tree/*", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.PathValue("*")) })
	r.Post("/bind", func(w http.ResponseWriter, r *http.Request) {
		u := user{Name: r.PostFormValue("name")}
		if u.Name == "" && json.NewDecoder(r.Body).Decode(&u) != nil {
			http.Error(w, "bad JSON", http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(u)
	})
	r.Post("/upload", func(w http.ResponseWriter, r *http.Request) {
		f, h, err := r.FormFile("file")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		defer f.Close()
		fmt.Fprint(w, describeUpload(r.FormValue("title"), h))
	})
	r.With(chimw.RequestSize(bodyLimit)).Post("/limited", func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	r.Get("/cookie", func(w http.ResponseWriter, r *http.Request) {
		if old, err := r.Cookie("visit"); err == nil {
			http.SetCookie(w, &http.Cookie{Name: "visit", Value: old.Value + "1", HttpOnly: true})
		}
		http.SetCookie(w, &http.Cookie{Name: "theme", Value: "dark"})
		w.WriteHeader(http.StatusNoContent)
	})
	r.Method(http.MethodGet, "/old", http.RedirectHandler("/new", http.StatusFound))
	r.With(chimw.BasicAuth("app", map[string]string{"ann": "pw"})).Get("/private", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "welcome")
	})
	r.Get("/panic", func(http.ResponseWriter, *http.Request) { panic("boom") })
	r.With(chimw.Compress(5)).Get("/gzip", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, longText)
	})
	r.With(chimw.Timeout(shortTimeout)).Get("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	r.Get("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for event, ok := b.nextEvent(r); ok; event, ok = b.nextEvent(r) {
			fmt.Fprintf(w, "data:%s\n\n", event)
			w.(http.Flusher).Flush()
		}
	})
	r.Get("/upgrade", echoLine)
	r.Get("/trailer", withTrailer)
	r.Handle("/static/*", http.StripPrefix("/static", http.FileServer(http.Dir(b.static))))
	return r
}
