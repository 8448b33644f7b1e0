package h2

// An Error is why a stream or a connection ended early. How far it reaches depends
// on where it is reported: in a Reset event, or as the result of Conn.Next.
type Error struct {
	Code   Code
	Reason string // in lower case with underscores, so that it can label a metric
	Remote bool   // the peer ended it; otherwise we did
}

func (e *Error) Error() string {
	if e.Remote {
		return "http2: the peer sent " + e.Code.String()
	}
	return "http2: " + e.Code.String() + ": " + e.Reason
}

func fault(code Code, reason string) *Error { return &Error{Code: code, Reason: reason} }

var (
	errPreface        = fault(ProtocolError, "invalid_preface")
	errFrameSize      = fault(FrameSizeError, "wrong_frame_size")
	errPadding        = fault(ProtocolError, "padding_too_long")
	errStreamID       = fault(ProtocolError, "wrong_stream_id")
	errIdleStream     = fault(ProtocolError, "frame_on_idle_stream")
	errContinuation   = fault(ProtocolError, "header_block_out_of_order")
	errPush           = fault(ProtocolError, "push_not_allowed")
	errSetting        = fault(ProtocolError, "invalid_setting")
	errSelfDependency = fault(ProtocolError, "stream_depends_on_itself")
	errZeroIncrement  = fault(ProtocolError, "zero_window_increment")
	errLength         = fault(ProtocolError, "content_length_mismatch")
	errDataFirst      = fault(ProtocolError, "data_before_headers")
	errTrailer        = fault(ProtocolError, "invalid_trailers")
	errField          = fault(ProtocolError, "invalid_header_field")
	errPseudo         = fault(ProtocolError, "invalid_pseudo_headers")
	errTarget         = fault(ProtocolError, "invalid_request_target")
	errClosedStream   = fault(StreamClosed, "frame_on_closed_stream")
	errWindowOverflow = fault(FlowControlError, "window_overflow")
	errWindowExceeded = fault(FlowControlError, "window_exceeded")
	errCompression    = fault(CompressionError, "invalid_header_block")
	errListSize       = fault(Cancel, "header_list_too_large")
	errBlockSize      = fault(EnhanceYourCalm, "header_block_too_large")
	errFlood          = fault(EnhanceYourCalm, "frame_flood")
	errUnreadOutput   = fault(EnhanceYourCalm, "output_not_read")
)
