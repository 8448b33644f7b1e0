package ramjet

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/ramjet/ramjet/internal/message"
)

const jsonType = "application/json"

// A JSONCodec encodes and decodes JSON, as the functions of encoding/json with
// these names do. It is called concurrently.
type JSONCodec interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(data []byte, v any) error
}

func (c *Context) codec() JSONCodec {
	c.check()
	for g := c.endpoint.group; g != nil; g = g.parent {
		if g.codec != nil {
			return g.codec
		}
	}
	return nil
}

// JSON is like String for the encoding of v, typed application/json. If v cannot
// be encoded, nothing is written.
func (c *Context) JSON(status int, v any) error {
	if codec := c.codec(); codec != nil {
		data, err := codec.Marshal(v)
		if err != nil {
			return err
		}
		return c.send(status, jsonType, data)
	}
	s := jsonSenders.Get().(*jsonSender)
	s.c, s.status = c, status
	err := s.encoder.Encode(v)
	if err == nil {
		err = s.err
	}
	s.c, s.err = nil, nil
	jsonSenders.Put(s)
	return err
}

// A jsonSender takes an encoding straight from the buffer of encoding/json, which
// json.Marshal would copy. An Encoder writes each value whole, with a newline.
type jsonSender struct {
	encoder *json.Encoder
	c       *Context
	status  int
	err     error // kept from the encoder, which would fail for ever after
}

var jsonSenders = sync.Pool{New: func() any {
	s := new(jsonSender)
	s.encoder = json.NewEncoder(s)
	return s
}}

func (s *jsonSender) Write(p []byte) (int, error) {
	s.err = s.c.send(s.status, jsonType, p[:len(p)-1])
	return len(p), nil
}

// BindJSON decodes the body into v. The limit is that of BodyBytes.
//
// A fault of the client's is an [*Error]: 400, with a message that names the field
// or the place; 408; 413; or 415 if there is a Content-Type and it is not JSON.
func (c *Context) BindJSON(v any) error {
	if contentType := c.Header("Content-Type"); contentType != "" && !isJSONType(contentType) {
		return unsupportedType(jsonType)
	}
	data, err := c.BodyBytes()
	if err != nil {
		return bodyError("JSON text", err)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF")) // RFC 8259, 8.1
	if len(bytes.TrimSpace(data)) == 0 {
		return &Error{Status: http.StatusBadRequest, Message: "the body is empty, and must be JSON"}
	}
	if !utf8.Valid(data) {
		return &Error{Status: http.StatusBadRequest, Message: "the body is not UTF-8, as JSON must be"}
	}
	if codec := c.codec(); codec != nil {
		err = codec.Unmarshal(data, v)
	} else {
		err = json.Unmarshal(data, v)
	}
	if err == nil {
		return nil
	}
	if _, ours := errors.AsType[*json.InvalidUnmarshalError](err); ours {
		return err
	}
	if _, chosen := errors.AsType[*Error](err); chosen {
		return err // from an UnmarshalJSON method
	}
	return &Error{Status: http.StatusBadRequest, Message: explainJSON(err, data, v), Err: err}
}

func isJSONType(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(message.TrimSpace(mediaType))
	return mediaType == jsonType || strings.HasSuffix(mediaType, "+json")
}
