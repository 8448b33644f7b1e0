module github.com/ramjet/ramjet

go 1.26.0

require (
	github.com/andybalholm/brotli v1.3.0
	github.com/klauspost/compress v1.21.0
	golang.org/x/net v0.65.0
	golang.org/x/sys v0.51.0
)

require golang.org/x/text v0.45.0 // indirect
