package main

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestOnePortServesEverything(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	done := make(chan error, 1)
	go func() { done <- serve(t.Context(), ln) }()
	t.Cleanup(func() { must(t, <-done) })

	conn, err := grpc.NewClient(ln.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()

	t.Run("grpc-go", func(t *testing.T) {
		health := healthpb.NewHealthClient(conn)
		if got, err := health.Check(t.Context(), nil); got.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Errorf("Check = %v, %v", got, err)
		}
		stream, err := health.Watch(t.Context(), nil)
		must(t, err)
		if got, err := stream.Recv(); got.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Errorf("Watch gave %v, %v", got, err)
		}
	})
	t.Run("connect-go over gRPC", func(t *testing.T) {
		var got wrapperspb.StringValue
		if err := conn.Invoke(t.Context(), greetProcedure, wrapperspb.String("Ann"), &got); got.Value != "Hello, Ann!" {
			t.Errorf("got %q, %v", got.Value, err)
		}
		if err := conn.Invoke(t.Context(), greetProcedure, wrapperspb.String(""), &got); status.Code(err) != codes.InvalidArgument {
			t.Errorf("without a name: %v", err)
		}
	})
	url := "http://" + ln.Addr().String()
	t.Run("connect-go over JSON", func(t *testing.T) {
		resp, err := http.Post(url+greetProcedure, "application/json", strings.NewReader(`"Ann"`))
		must(t, err)
		wantBody(t, resp, `"Hello, Ann!"`)
	})
	t.Run("ordinary route", func(t *testing.T) {
		resp, err := http.Get(url + "/hello/Ann")
		must(t, err)
		wantBody(t, resp, "Hello, Ann!")
	})
}

func wantBody(t *testing.T, resp *http.Response, want string) {
	t.Helper()
	defer resp.Body.Close()
	if got, err := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK || string(got) != want {
		t.Errorf("got %s %q, %v; want %q", resp.Status, got, err, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
