package sse

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// An Event is one event of a stream.
type Event struct {
	// ID, if not empty, is what the client will send as Last-Event-ID when it reconnects.
	ID string

	// Type names the event for the client. Empty means "message".
	Type string

	// Data is any text. The client gets each of its line breaks as "\n". An event with
	// neither Data nor Type, but an ID or Retry, only sets those.
	Data string

	// Retry, if positive, is how long the client should wait before it reconnects.
	Retry time.Duration
}

func (e *Event) check() error {
	switch {
	case strings.ContainsAny(e.ID, "\r\n\x00"):
		return errors.New("sse: an event's ID cannot have a line break or NUL")
	case strings.ContainsAny(e.Type, "\r\n\x00"):
		return errors.New("sse: an event's Type cannot have a line break or NUL")
	}
	return nil
}

// append appends e in the format of the HTML Standard, 9.2.5.
func (e *Event) append(b []byte) []byte {
	if e.ID != "" {
		b = appendField(b, "id", e.ID)
	}
	if e.Type != "" {
		b = appendField(b, "event", e.Type)
	}
	if e.Retry > 0 {
		b = appendField(b, "retry", strconv.FormatInt(max(e.Retry.Milliseconds(), 1), 10))
	}
	if e.Data == "" && e.Type == "" && (e.ID != "" || e.Retry > 0) {
		return append(b, '\n')
	}
	for data := e.Data; ; {
		end := strings.IndexAny(data, "\r\n")
		if end < 0 {
			return append(appendField(b, "data", data), '\n')
		}
		b = appendField(b, "data", data[:end])
		if strings.HasPrefix(data[end:], "\r\n") {
			end++
		}
		data = data[end+1:]
	}
}

// appendField always puts a space after the colon, since clients remove one.
func appendField(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), '\n')
}
