package http3

import (
	"strings"
	"testing"
	"time"
)

func TestAltSvcNamesOnlyAPortOfTheSameHost(t *testing.T) {
	const day = 24 * time.Hour
	for field, want := range map[string]struct {
		port string
		life time.Duration
	}{
		`h3=":443"`:                           {"443", day},
		`h3="App.Test:1"; persist=1 ; MA="9"`: {"1", 9 * time.Second},
		`h3-29=":1", h2=":2", h3=":3"; ma=0`:  {"3", 0},
		"h2=\":2\"; ma=1\nh3=\":3\"":          {"3", day},
		`h3="other.test:1", h3=":2"`:          {"2", day},
		`h3=":1"; ma=soon`:                    {"1", 0},
		`h3=":0", h3=":65536", h3=":https"`:   {},
		`h3="443", h3=, h3, H3=":1"`:          {},
		`clear`:                               {},
	} {
		if port, life := parseAltSvc(strings.Split(field, "\n"), "app.test"); port != want.port || life != want.life {
			t.Errorf("%s: got %q for %v, want %+v", field, port, life, want)
		}
	}
}
