package exchange

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Caller names the nearest function on the stack that is not ours or net/http's.
func Caller() string {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for {
		f, more := frames.Next()
		const module = "github.com/ramjet/ramjet"
		if !more || !strings.HasPrefix(f.Function, module+".") &&
			!strings.HasPrefix(f.Function, module+"/internal/") && !strings.HasPrefix(f.Function, "net/http.") {
			return fmt.Sprintf("%s (%s:%d)", f.Function, path.Base(f.File), f.Line)
		}
	}
}
