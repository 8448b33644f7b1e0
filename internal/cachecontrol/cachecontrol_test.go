package cachecontrol

import (
	"strings"
	"testing"
	"time"
)

const second = time.Second

// A line feed parts the lines of a field.
var parseTests = map[string]Directives{
	"":                              {},
	" , ,unknown=1":                 {},
	"Max-Age=5,\tPUBLIC":            {Given: MaxAge | Public, MaxAge: 5 * second},
	"max-age=5\nmax-age=9, private": {Given: MaxAge | Private, MaxAge: 5 * second},
	`max-age="5", s-maxage=007`:     {Given: MaxAge | SMaxAge, MaxAge: 5 * second, SMaxAge: 7 * second},
	"max-age=-5":                    {Given: MaxAge},
	"max-age=5.0":                   {Given: MaxAge},
	"max-age='5'":                   {Given: MaxAge},
	"max-age":                       {Given: MaxAge},
	"max-age=2147483647":            {Given: MaxAge, MaxAge: Forever - second},
	"max-age=2147483649":            {Given: MaxAge, MaxAge: Forever},
	"max-age=99999999999999999999":  {Given: MaxAge, MaxAge: Forever},
	"max-stale":                     {Given: MaxStale, MaxStale: Forever},
	"max-stale=, min-fresh=2":       {Given: MaxStale | MinFresh, MinFresh: 2 * second},
	`private="A, B", no-cache="C"`:  {Given: Private | NoCache},
	`x="a, public, \", max-age=5"`:  {},
	`x="a, no-store`:                {Given: NoStore},
	"publİc":                        {},

	"stale-while-revalidate=1, stale-if-error=2":                         {Given: StaleWhileRevalidate | StaleIfError, StaleWhileRevalidate: second, StaleIfError: 2 * second},
	"must-revalidate, proxy-revalidate, must-understand, only-if-cached": {Given: MustRevalidate | ProxyRevalidate | MustUnderstand | OnlyIfCached},
}

func TestParse(t *testing.T) {
	for field, want := range parseTests {
		if got := Parse(strings.Split(field, "\n")); got != want {
			t.Errorf("%q: got %+v, want %+v", field, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for field := range parseTests {
		f.Add(field)
	}
	f.Fuzz(func(t *testing.T, line string) {
		d := Parse([]string{line})
		for directive, span := range map[Directive]time.Duration{
			MaxAge: d.MaxAge, SMaxAge: d.SMaxAge, MaxStale: d.MaxStale, MinFresh: d.MinFresh,
			StaleWhileRevalidate: d.StaleWhileRevalidate, StaleIfError: d.StaleIfError,
		} {
			if span < 0 || span > Forever || span%second != 0 || span != 0 && !d.Has(directive) {
				t.Errorf("got %+v", d)
			}
		}
		if twice := Parse([]string{line, line}); twice != d {
			t.Errorf("once it is %+v, and twice %+v", d, twice)
		}
		if more := Parse([]string{line + ", no-store"}); !more.Has(NoStore) {
			t.Error("it hides a no-store that follows")
		}
	})
}
