//go:build race

package ramjet_test

import (
	"testing"

	"github.com/ramjet/ramjet"
)

func TestContextPanicsOnLateUseUnderRace(t *testing.T) {
	checkKept(t, func(c *ramjet.Context) func() string {
		return func() (tolerated string) {
			for name, use := range map[string]func(){
				"Context":   func() { c.Context() },
				"Method":    func() { c.Method() },
				"Path":      func() { c.Path() },
				"Route":     func() { c.Route() },
				"Param":     func() { c.Param("plain") },
				"Query":     func() { c.Query("plain") },
				"Header":    func() { c.Header("Name") },
				"Body":      func() { c.Body() },
				"BodyBytes": func() { _, _ = c.BodyBytes() },
				"SetHeader": func() { c.SetHeader("Late", "1") },
				"Write":     func() { _, _ = c.Write([]byte("late")) },
				"String":    func() { _ = c.String(200, "late") },
				"Written":   func() { c.Written() },
				"HTTP":      func() { c.HTTP() },
			} {
				if routerPanic(use) == "" {
					tolerated += name + " "
				}
			}
			return tolerated
		}
	}, "")
}
