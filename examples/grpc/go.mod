module github.com/ramjet/ramjet/examples/grpc

go 1.26.0

require (
	connectrpc.com/connect v1.21.1
	github.com/ramjet/ramjet v0.0.0
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)

require (
	golang.org/x/net v0.65.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260817212433-ac3dfec99bb1 // indirect
)

replace github.com/ramjet/ramjet => ../../
