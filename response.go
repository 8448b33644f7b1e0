package ramjet

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/ramjet/ramjet/internal/message"
	"github.com/ramjet/ramjet/internal/view"
)

const plainText = "text/plain; charset=utf-8"

// SetHeader sets a response header. Line breaks and other control bytes in the value
// are sent as spaces, and a header whose name is not a token is not sent.
//
// Once the response has begun, only trailers can be set. They work as described
// for [http.ResponseWriter].
func (c *Context) SetHeader(name, value string) {
	if h := c.nativeHeader(&name); h != nil {
		h.Set(name, value)
		return
	}
	c.writer.Header().Set(name, value)
}

// AddHeader is like SetHeader, but keeps the values that the header has.
func (c *Context) AddHeader(name, value string) {
	if h := c.nativeHeader(&name); h != nil {
		h.Add(name, value)
		return
	}
	c.writer.Header().Add(name, value)
}

// nativeHeader returns the list to put a header in, and makes its name canonical.
// Anything to do with trailers is left to net/http's types, and gets nil.
func (c *Context) nativeHeader(name *string) *message.Header {
	if c.native() && c.exchange.Response.Status == 0 {
		valid := message.IsCanonical(*name)
		if !valid {
			*name, valid = http.CanonicalHeaderKey(*name), message.IsToken(*name)
		}
		if valid && *name != "Trailer" {
			return &c.exchange.Response.Header
		}
	}
	c.HTTP()
	return nil
}

// SetCookie adds a Set-Cookie header, unless the cookie's name is invalid.
func (c *Context) SetCookie(cookie *http.Cookie) {
	if value := cookie.String(); value != "" {
		c.AddHeader("Set-Cookie", value)
	}
}

// Attachment has browsers save the response as a file of that name, which may be any text.
func (c *Context) Attachment(filename string) {
	// RFC 6266, 4.3: a plain name for old clients, and the true one as RFC 8187 has it.
	filename = strings.ToValidUTF8(filename, "_")
	plain := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || strings.ContainsRune(`"\/%`, r) {
			return '_'
		}
		return r
	}, filename)
	switch {
	case filename == "":
		c.SetHeader("Content-Disposition", "attachment")
	case plain == filename:
		c.SetHeader("Content-Disposition", `attachment; filename="`+plain+`"`)
	default:
		exact := strings.ReplaceAll(url.QueryEscape(filename), "+", "%20")
		c.SetHeader("Content-Disposition", `attachment; filename="`+plain+`"; filename*=UTF-8''`+exact)
	}
}

// Written returns the response's status, which is 0 until the response has begun,
// and the number of body bytes written so far.
func (c *Context) Written() (status int, size int64) {
	if c.native() {
		return c.exchange.Written()
	}
	return c.writer.status, c.writer.size
}

func (c *Context) begun() bool {
	status, _ := c.Written()
	return status != 0
}

// WriteHeader begins the response. A status of 1xx, other than 101, is sent at
// once and leaves the final status still to be written.
func (c *Context) WriteHeader(status int) {
	if c.native() && !c.begun() && (status == http.StatusNoContent || status == http.StatusNotModified) {
		status, _ = c.applyFilters(status, "", nil) // with no content to come, it is whole
		c.exchange.WriteHeader(status)
		return
	}
	if c.plain() && !c.begun() {
		c.exchange.WriteHeader(status)
		return
	}
	w, _ := c.HTTP()
	w.WriteHeader(status)
}

// Write adds to the response's body, and begins a 200 response if need be. Output
// is buffered: see Flush. A client that reads slowly makes Write wait.
func (c *Context) Write(p []byte) (int, error) {
	switch native := c.plain(); {
	case c.complete && len(p) > 0:
		return 0, http.ErrContentLength
	case native:
		return c.exchange.Write(p)
	}
	return c.writer.Write(p)
}

// ReadFrom copies src to the response's body. With a Content-Length set, a file
// is sent by the kernel where the connection allows. [io.Copy] uses it.
func (c *Context) ReadFrom(src io.Reader) (int64, error) {
	switch native := c.plain(); {
	case c.complete:
		return 0, http.ErrContentLength
	case native:
		return c.exchange.ReadFrom(src)
	}
	return c.writer.ReadFrom(src)
}

// Flush sends what has been written, and begins a 200 response if need be.
func (c *Context) Flush() error {
	if c.plain() {
		return c.exchange.Flush()
	}
	return c.writer.FlushError()
}

// String sends a whole response, as plain text unless Content-Type has been set.
// Nothing can be written after it. If the response has begun, it only adds s.
func (c *Context) String(status int, s string) error {
	if c.native() {
		return c.send(status, plainText, view.Bytes(s))
	}
	return c.send(status, plainText, []byte(s)) // a foreign writer gets no view
}

// Blob is like String for bytes of the given type. An empty contentType leaves the
// type as set, or else to be detected.
func (c *Context) Blob(status int, contentType string, b []byte) error {
	if contentType != "" && !c.begun() {
		c.SetHeader("Content-Type", contentType)
	}
	return c.send(status, "", b)
}

// send writes a whole response. defaultType is clean.
func (c *Context) send(status int, defaultType string, content []byte) error {
	if c.begun() {
		_, err := c.Write(content)
		return err
	}
	c.complete = !message.IsInterim(status)
	if !message.BodyAllowed(status) {
		c.WriteHeader(status)
		if len(content) > 0 {
			return http.ErrBodyNotAllowed
		}
		return nil
	}
	switch {
	case c.request != nil:
	case len(c.filters) == 0:
		return c.exchange.Send(status, defaultType, content)
	case c.misdeclares(len(content)):
		c.HTTP()
	default:
		status, content = c.applyFilters(status, defaultType, content)
		return c.exchange.Send(status, "", content)
	}
	h := c.writer.Header()
	if _, set := h["Content-Type"]; !set && defaultType != "" {
		h.Set("Content-Type", defaultType)
	}
	// A writer that is not ours may compress without a thought for the length.
	if _, set := h["Content-Length"]; !set && c.writer.direct() && !hasTrailers(h) {
		h.Set("Content-Length", strconv.Itoa(len(content)))
	}
	c.writer.WriteHeader(status)
	_, err := c.writer.Write(content)
	return err
}

func hasTrailers(h http.Header) bool {
	for name := range h {
		if name == "Trailer" || strings.HasPrefix(name, http.TrailerPrefix) {
			return true
		}
	}
	return false
}

// Redirect sends a response with no body that points to location, which may be
// relative. Bytes that a URL cannot hold are escaped. status must be 3xx.
func (c *Context) Redirect(status int, location string) error {
	if status < 300 || status > 399 {
		return fmt.Errorf("ramjet: Redirect with status %d, which is not 3xx", status)
	}
	var escaped strings.Builder
	for _, b := range []byte(location) {
		if b <= ' ' || b >= 0x7f {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	c.SetHeader("Location", escaped.String())
	return c.send(status, "", nil)
}
