package layer

import (
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"slices"

	"github.com/ramjet/ramjet/internal/message"
)

var credentialEndings = [...]string{"authorization", "cookie", "cookie2", "token", "api-key", "apikey", "secret"}

// IsCredential reports whether a field's name says that it tells who is asking.
func IsCredential(name string) bool {
	for _, ending := range credentialEndings {
		if len(name) >= len(ending) && message.EqualFold(name[len(name)-len(ending):], ending) {
			return true
		}
	}
	return false
}

// Credentials returns a digest of the credentials of req, or "" if it has none. They
// are its URL's user, the fields that IsCredential knows, and those named in more.
func Credentials(req *http.Request, more []string) string {
	var names []string
	for name, values := range req.Header {
		if len(values) > 0 && (IsCredential(name) || slices.ContainsFunc(more, func(m string) bool { return message.EqualFold(m, name) })) {
			names = append(names, name)
		}
	}
	var b []byte
	if req.URL != nil && req.URL.User != nil {
		b = AppendText(b, req.URL.User.String())
	} else if names == nil {
		return ""
	}
	slices.Sort(names)
	return Digest(AppendFields(b, req.Header, names))
}

// CredentialsAdded reports whether something beneath a layer has sent req with other
// credentials than the layer saw. Whose the response is cannot then be told.
func CredentialsAdded(req *http.Request, resp *http.Response, more []string) bool {
	return resp.Request != nil && resp.Request != req && Credentials(resp.Request, more) != Credentials(req, more)
}

// AppendFields appends the named fields of h so that no other fields give the same bytes.
func AppendFields(b []byte, h http.Header, names []string) []byte {
	for _, name := range names {
		b = binary.AppendUvarint(AppendText(b, name), uint64(len(h[name])))
		for _, value := range h[name] {
			b = AppendText(b, value)
		}
	}
	return b
}

// AppendText appends s after its length.
func AppendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// Digest returns a short stand-in for b, from which b cannot be had.
func Digest(b []byte) string {
	sum := sha256.Sum256(b)
	return string(sum[:])
}
