package conformance

import (
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/interop"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/ramjet/ramjet/internal/servertest"
)

// interopCases need nothing but the server. The client's others want credentials,
// a cloud's metadata service or load balancing, and must not be run here.
var interopCases = []string{
	"empty_unary", "large_unary", "client_streaming", "server_streaming", "ping_pong", "empty_stream",
	"timeout_on_sleeping_server", "cancel_after_begin", "cancel_after_first_response",
	"status_code_and_message", "special_status_message", "custom_metadata",
	"unimplemented_method", "unimplemented_service",
}

func TestGRPCInterop(t *testing.T) {
	client := tool(t, "google.golang.org/grpc/interop/client")
	cert, _ := servertest.CertFiles(t)
	for _, s := range engines(h2c, h2) {
		t.Run(s.String(), func(t *testing.T) {
			service := grpc.NewServer()
			testpb.RegisterTestServiceServer(service, interop.NewTestServer())
			host, port, err := net.SplitHostPort(s.start(t, service).addr)
			must(t, err)
			args := []string{"--server_host", host, "--server_port", port}
			if s.protocol == h2 {
				args = append(args, "--use_tls", "--use_test_ca", "--ca_file", cert)
			}
			for _, name := range interopCases {
				t.Run(name, func(t *testing.T) {
					_, err := run(t, client, append(args, "--test_case", name)...)
					must(t, err)
				})
			}
		})
	}
}
