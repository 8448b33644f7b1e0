package message

// Sizes on which the server and the client agree.
const (
	// MaxHeadSize is the highest limit that a head can be given. It keeps offsets within 32 bits.
	MaxHeadSize = 1 << 30

	// MaxDiscard is the most of an unwanted body that is read to save its connection.
	MaxDiscard = 256 << 10

	// SniffSize is how much content http.DetectContentType looks at.
	SniffSize = 512
)
