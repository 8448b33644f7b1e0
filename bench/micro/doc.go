// Package micro has benchmarks of single steps, with no sockets, beside fasthttp
// and net/http. Each side reuses its objects as far as its API allows.
package micro
