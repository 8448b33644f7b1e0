package h2

import (
	"net/http"
	"time"

	"github.com/ramjet/ramjet/internal/hpack"
)

// Config is our side of a connection. Every field must be set and in range.
type Config struct {
	Client bool

	MaxStreams    int // only announced: the caller refuses streams
	MaxFrame      int
	MaxHeaderList int

	// What the peer may send before any of it is consumed.
	StreamWindow, ConnWindow int

	DecoderTableSize, EncoderTableSize int
}

// DefaultPingTimeout is how long either role waits for the answer to a health check.
const DefaultPingTimeout = 15 * time.Second

const (
	defaultMaxStreams = 250
	maxTableSize      = 4 << 20

	// The connection's window is several times a stream's, so that a body which is
	// not being read leaves room for the others. A client trusts its own requests
	// more than a server can.
	defaultStreamWindow = 1 << 20
	defaultServerWindow = 8 << 20
	defaultClientWindow = 1 << 30
)

// NewConfig returns the Config for given, in which, as in net/http, a value that is
// zero or out of range means the default.
func NewConfig(given *http.HTTP2Config, maxHeaderList int, client bool) Config {
	within := func(value, low, high, otherwise int) int {
		if value < low || value > high {
			return otherwise
		}
		return value
	}
	streamWindow, connWindow := defaultStreamWindow, defaultServerWindow
	if client {
		streamWindow, connWindow = 4*defaultStreamWindow, defaultClientWindow
	}
	return Config{
		Client:           client,
		MaxStreams:       within(given.MaxConcurrentStreams, 1, MaxWindow, defaultMaxStreams),
		MaxFrame:         within(given.MaxReadFrameSize, MinFrameSize, MaxFrameSize, MinFrameSize),
		MaxHeaderList:    maxHeaderList,
		StreamWindow:     within(given.MaxReceiveBufferPerStream, 1, MaxWindow, streamWindow),
		ConnWindow:       within(given.MaxReceiveBufferPerConnection, InitialWindow, MaxWindow, connWindow),
		DecoderTableSize: within(given.MaxDecoderHeaderTableSize, 1, maxTableSize, hpack.DefaultTableSize),
		EncoderTableSize: within(given.MaxEncoderHeaderTableSize, 1, maxTableSize, hpack.DefaultTableSize),
	}
}
