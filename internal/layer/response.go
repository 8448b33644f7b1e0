package layer

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
)

// IsEventStream reports whether a response is a stream of server-sent events.
func IsEventStream(resp *http.Response) bool {
	kind, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	return message.EqualFold(message.TrimSpace(kind), "text/event-stream")
}

// IsOutage reports whether a status says that the origin is failing.
func IsOutage(status int) bool {
	return status == http.StatusInternalServerError || IsUnavailable(status)
}

// IsUnavailable reports whether a status is 502, 503 or 504, which another try may mend.
func IsUnavailable(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// StatusText returns the Status of an http.Response with that code.
func StatusText(status int) string {
	if status == http.StatusOK {
		return "200 OK"
	}
	return strconv.Itoa(status) + " " + http.StatusText(status)
}
