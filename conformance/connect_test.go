package conformance

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type (
	text       = wrapperspb.StringValue
	textClient = connect.Client[text, text]
)

// words are the messages of a stream. One takes many frames.
var words = []string{"one", longText, "three"}

// connectService has a procedure of each kind.
func connectService() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/test.Text/Echo", connect.NewUnaryHandler("/test.Text/Echo",
		func(_ context.Context, req *connect.Request[text]) (*connect.Response[text], error) {
			if req.Msg.Value == "" {
				return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("no text ☹"))
			}
			resp := connect.NewResponse(req.Msg)
			resp.Header().Set("First", req.Header().Get("Note"))
			resp.Trailer().Set("Last", req.Header().Get("Note"))
			return resp, nil
		}))
	mux.Handle("/test.Text/Join", connect.NewClientStreamHandler("/test.Text/Join",
		func(_ context.Context, stream *connect.ClientStream[text]) (*connect.Response[text], error) {
			var got []string
			for stream.Receive() {
				got = append(got, stream.Msg().Value)
			}
			return connect.NewResponse(wrapperspb.String(strings.Join(got, "|"))), stream.Err()
		}))
	mux.Handle("/test.Text/Split", connect.NewServerStreamHandler("/test.Text/Split",
		func(_ context.Context, req *connect.Request[text], stream *connect.ServerStream[text]) error {
			for word := range strings.SplitSeq(req.Msg.Value, "|") {
				if err := stream.Send(wrapperspb.String(word)); err != nil {
					return err
				}
			}
			return connect.NewError(connect.CodeOutOfRange, errors.New("no more"))
		}))
	mux.Handle("/test.Text/Chat", connect.NewBidiStreamHandler("/test.Text/Chat",
		func(_ context.Context, stream *connect.BidiStream[text, text]) error {
			for {
				msg, err := stream.Receive()
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
				if err := stream.Send(msg); err != nil {
					return err
				}
			}
		}))
	return mux
}

func TestConnect(t *testing.T) {
	dialects := map[string][]connect.ClientOption{"connect": nil, "grpc": {connect.WithGRPC()}, "grpcweb": {connect.WithGRPCWeb()}}
	calls := map[string]func(*testing.T, *textClient){"Echo": callUnary, "Join": callClientStream, "Split": callServerStream, "Chat": callBidiStream}
	for _, s := range engines(protocols...) {
		site := s.start(t, connectService())
		for dialect, options := range dialects {
			for procedure, call := range calls {
				if s.protocol == http1 && procedure == "Chat" {
					continue // connect-go insists on HTTP/2 for this
				}
				t.Run(s.String()+"/"+dialect+"/"+procedure, func(t *testing.T) {
					call(t, connect.NewClient[text, text](site.client, site.url+"/test.Text/"+procedure, options...))
				})
			}
		}
	}
}

func callUnary(t *testing.T, c *textClient) {
	req := connect.NewRequest(wrapperspb.String(longText))
	req.Header().Set("Note", "hi")
	resp, err := c.CallUnary(t.Context(), req)
	must(t, err)
	if resp.Msg.Value != longText || resp.Header().Get("First") != "hi" || resp.Trailer().Get("Last") != "hi" {
		t.Errorf("got %.40q, header %v, trailer %v", resp.Msg.Value, resp.Header(), resp.Trailer())
	}
	_, err = c.CallUnary(t.Context(), connect.NewRequest(new(text)))
	if err == nil || err.Error() != "invalid_argument: no text ☹" {
		t.Errorf("an empty request gave %v", err)
	}
}

func callClientStream(t *testing.T, c *textClient) {
	stream := c.CallClientStream(t.Context())
	for _, word := range words {
		must(t, stream.Send(wrapperspb.String(word)))
	}
	resp, err := stream.CloseAndReceive()
	must(t, err)
	if resp.Msg.Value != strings.Join(words, "|") {
		t.Errorf("got %.40q", resp.Msg.Value)
	}
}

func callServerStream(t *testing.T, c *textClient) {
	stream, err := c.CallServerStream(t.Context(), connect.NewRequest(wrapperspb.String(strings.Join(words, "|"))))
	must(t, err)
	defer stream.Close()
	var got []string
	for stream.Receive() {
		got = append(got, stream.Msg().Value)
	}
	if !slices.Equal(got, words) || connect.CodeOf(stream.Err()) != connect.CodeOutOfRange {
		t.Errorf("got %.40q, then %v", got, stream.Err())
	}
}

// callBidiStream sends each message only once the one before has come back.
func callBidiStream(t *testing.T, c *textClient) {
	stream := c.CallBidiStream(t.Context())
	for _, word := range words {
		must(t, stream.Send(wrapperspb.String(word)))
		if msg, err := stream.Receive(); err != nil || msg.Value != word {
			t.Fatalf("sent %.40q, got %.40q, %v", word, msg.GetValue(), err)
		}
	}
	must(t, stream.CloseRequest())
	if _, err := stream.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
	must(t, stream.CloseResponse())
}
