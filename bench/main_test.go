//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for value, want := range map[string]string{
		"tls,plain":   "tls plain",
		"h2-*":        "h2-plain h2-tls",
		"h2-tls,h2-*": "h2-tls h2-plain",
		"*":           "plain tls h2-plain h2-tls",
		"h2-":         "", // an error
		"h3-*":        "",
		"*-tls":       "",
	} {
		var got []string
		err := names(&got, []string{"plain", "tls", "h2-plain", "h2-tls"})(value)
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", value, got, err, want)
		}
	}
}
