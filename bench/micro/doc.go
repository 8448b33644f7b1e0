// Package micro has benchmarks of single steps, with no sockets, beside fasthttp,
// net/http and x/net. Each side reuses its objects as far as its API allows.
package micro
