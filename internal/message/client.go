package message

import "net/http"

// An Outgoing is the head of a request to send. All its text has been checked.
type Outgoing struct {
	Method, Authority, Target string
	Secure                    bool
	Header                    Header // without Host or the fields that frame the content
	Length                    int64  // -1 if unknown
}

// SendsLength reports whether the request has a Content-Length (RFC 9110, 8.6).
func (r *Outgoing) SendsLength() bool {
	return r.Length > 0 ||
		r.Length == 0 && (r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch)
}

// A Reply is the head of a response that was received.
type Reply struct {
	Head
	Status        int
	StatusText    Span  // the code and the reason; empty in HTTP/2
	ContentLength int64 // -1 if unknown
	Major, Minor  uint8

	Bodiless bool // no content follows, whatever ContentLength says
	Chunked  bool
	Tunnel   bool // what follows is no longer HTTP
	Close    bool // the connection can carry no further request
	Encoded  bool // there is a Content-Encoding
}

// Reset empties r and keeps its slices for reuse.
func (r *Reply) Reset() {
	buf, fields := r.Buf[:0], r.Fields[:0]
	*r = Reply{}
	r.Buf, r.Fields = buf, fields
}

// Interim reports whether another response follows this one.
func (r *Reply) Interim() bool { return IsInterim(r.Status) }
