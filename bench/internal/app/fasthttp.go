package app

import (
	"encoding/json"
	"time"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"github.com/ramjet/ramjet/bench/internal/backend"
)

// serveFastHTTP runs fasthttp. Its documentation offers ReduceMemoryUsage for
// mostly idle connections at a price in CPU, so that is a server of its own.
func serveFastHTTP(cfg Config, lowMemory bool) error {
	s := &fasthttp.Server{
		Handler:               newFastHandler(cfg),
		NoDefaultServerHeader: true,
		LazyRequestTime:       true, // no handler here asks for the time
		ReduceMemoryUsage:     lowMemory,
		StreamRequestBody:     cfg.Stream,
	}
	if cfg.Cert != "" {
		return s.ListenAndServeTLS(cfg.Addr, cfg.Cert, cfg.Key)
	}
	return s.ListenAndServe(cfg.Addr)
}

// newFastHandler picks static routes with a switch, as fasthttp's README does,
// so that only the route with parameters pays for a router.
func newFastHandler(cfg Config) fasthttp.RequestHandler {
	pool := backend.NewPool(cfg.Backend)
	r := router.New()
	r.GET(paramsPattern, func(ctx *fasthttp.RequestCtx) {
		user, _ := ctx.UserValue("user").(string)
		post, _ := ctx.UserValue("post").(string)
		if !paramsOK(user, post, string(ctx.Request.Header.Peek("Accept-Language"))) {
			ctx.SetStatusCode(fasthttp.StatusBadRequest)
			return
		}
		ctx.SetBodyString(Hello)
	})

	// TextType is fasthttp's default, so the text routes need not set it.
	return func(ctx *fasthttp.RequestCtx) {
		var err error
		switch string(ctx.Path()) {
		case PlainPath:
			ctx.SetBodyString(Hello)
		case JSONPath:
			ctx.SetContentType(JSONType)
			err = json.NewEncoder(ctx).Encode(message{Hello})
		case WaitPath:
			time.Sleep(wait)
			ctx.SetBodyString(Hello)
		case BackendPath:
			err = pool.Call()
			ctx.SetBodyString(Hello)
		case UploadPath:
			err = consume(ctx.RequestBodyStream(), cfg.Transfer)
			ctx.SetBodyString(Hello)
		case DownloadPath:
			ctx.SetContentType(BlobType)
			ctx.SetBodyStream(Zeros(cfg.Transfer), int(cfg.Transfer))
		default:
			r.Handler(ctx)
		}
		if err != nil {
			ctx.Error(err.Error(), fasthttp.StatusInternalServerError)
		}
	}
}
