package client

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/transport"
)

// describe puts a request in call, where both doors meet.
func describe(call *transport.Call, r *Request, d *destination) error {
	if !message.IsToken(r.Method) {
		return fmt.Errorf("invalid method %q", r.Method)
	}
	out := &call.Request
	call.Route = d.route()
	out.Method, out.Secure, out.Authority, out.Target = r.Method, d.secure, d.authority, d.target
	if r.Host != "" && r.Host != d.authority {
		host, port, user, err := splitAuthority(r.Host)
		if err != nil || user != nil || authorityEnd(r.Host) < len(r.Host) {
			return fmt.Errorf("invalid Host %q", r.Host)
		}
		out.Authority = joinAuthority(host, port)
	}
	if r.Method == http.MethodConnect && d.target == "/" {
		out.Target = out.Authority
	}
	if err := describeHeader(call, r.Header); err != nil {
		return err
	}
	if r.Body == nil {
		if r.Method == http.MethodConnect {
			call.Route.OnlyHTTP1 = true // the only way to write to the tunnel is then the response
		}
		if r.ContentLength > 0 {
			return errors.New("ContentLength is set, but Body is nil")
		}
		return nil
	}
	if out.Length = r.ContentLength; len(r.Trailer) > 0 {
		names := slices.Sorted(maps.Keys(r.Trailer))
		for _, name := range names {
			if !message.IsToken(name) || message.IsFramingField(name) {
				return fmt.Errorf("invalid trailer %q", name)
			}
		}
		out.Header.Add("Trailer", strings.Join(names, ", "))
		out.Length, call.Trailer = -1, r.Trailer // HTTP/1 has trailers only after chunks
	}
	call.SetBody(r.Body, r.ContentLength, r.GetBody)
	return nil
}

func describeHeader(call *transport.Call, h http.Header) error {
	lines := &call.Request.Header
	hasAgent := false
	for name, values := range h {
		if !message.IsToken(name) {
			return fmt.Errorf("invalid header name %q", name)
		}
		role := roleOf(name)
		hasAgent = hasAgent || role == agentField
		for _, value := range values {
			if !message.IsValue(value) {
				return fmt.Errorf("the value of header %q has a line break or another control character", name)
			}
			if role == plainField || role.note(call, value) {
				lines.Lines = append(lines.Lines, message.Line{Name: name, Value: message.TrimSpace(value)})
			}
		}
	}
	if !hasAgent {
		lines.Lines = append(lines.Lines, message.Line{Name: "User-Agent", Value: userAgent})
	}
	return nil
}

// A fieldRole is what a request's field means to the client itself.
type fieldRole uint8

const (
	plainField fieldRole = iota
	ignoredField
	agentField
	connectionField
	expectField
	keyField
)

func roleOf(name string) fieldRole {
	switch name[0] | 0x20 {
	case 'c', 'h', 't':
		if message.EqualFold(name, "Host") || message.IsFramingField(name) {
			return ignoredField
		} else if message.EqualFold(name, "Connection") {
			return connectionField
		}
	case 'e':
		if message.EqualFold(name, "Expect") {
			return expectField
		}
	case 'i', 'x':
		if message.EqualFold(name, "Idempotency-Key") || message.EqualFold(name, "X-Idempotency-Key") {
			return keyField
		}
	case 'u':
		if message.EqualFold(name, "User-Agent") {
			return agentField
		}
	}
	return plainField
}

// note records what a value asks of the transport, and reports whether to send it.
func (role fieldRole) note(call *transport.Call, value string) bool {
	switch role {
	case ignoredField:
		return false
	case agentField:
		return value != "" // as in net/http, this is how to send none
	case connectionField:
		call.Close = call.Close || message.HasToken(value, "close")
		call.Route.OnlyHTTP1 = call.Route.OnlyHTTP1 || message.HasToken(value, "upgrade")
	case expectField:
		call.AwaitContinue = call.AwaitContinue || message.HasToken(value, "100-continue")
	case keyField:
		call.HasKey = true
	case plainField:
	}
	return true
}
