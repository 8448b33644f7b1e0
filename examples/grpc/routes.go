package main

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ramjet/ramjet"
)

const greetProcedure = "/example.Greeter/Greet"

func newRouter() *ramjet.Router {
	r := ramjet.NewRouter()
	r.GET("/hello/{name}", func(c *ramjet.Context) error {
		return c.String(http.StatusOK, "Hello, "+c.Param("name")+"!")
	})

	// A grpc.Server is an http.Handler, and a call's path is /SERVICE/METHOD.
	services := grpc.NewServer()
	healthpb.RegisterHealthServer(services, health.NewServer())
	for name := range services.GetServiceInfo() {
		r.Mount("/"+name, services)
	}

	// A connect-go handler speaks Connect, gRPC and gRPC-Web. Generated code would
	// give a path and a handler for a whole service, to be mounted in the same way.
	r.Mount(greetProcedure, connect.NewUnaryHandlerSimple(greetProcedure, greet))
	return r
}

func greet(_ context.Context, name *wrapperspb.StringValue) (*wrapperspb.StringValue, error) {
	if name.Value == "" {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("a name is needed"))
	}
	return wrapperspb.String("Hello, " + name.Value + "!"), nil
}
