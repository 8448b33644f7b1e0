//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

// page returns a Markdown text with its generated blocks made anew, and all else kept.
func (all results) page(text string) (string, error) {
	text, err := replaceBlock(text, "setup", all.setups())
	for _, s := range sections {
		if err == nil {
			text, err = replaceBlock(text, s.name, all.tables(s))
		}
	}
	return text, err
}

func replaceBlock(text, name, content string) (string, error) {
	begin, end := "<!-- begin "+name+" -->", "<!-- end "+name+" -->"
	before, rest, _ := strings.Cut(text, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("no %s with %s after it", begin, end)
	}
	return before + begin + "\n" + content + "\n" + end + after, nil
}

func (all results) tables(s section) string {
	var (
		b       strings.Builder
		t       table
		missing []string
	)
	for _, e := range s.experiments() {
		if r, ok := all[e.name]; ok {
			b.WriteString(t.format(e.head, e.rows(r.Series)))
		} else {
			missing = append(missing, e.name)
		}
	}
	if missing != nil {
		fmt.Fprintf(&b, "\nNot measured: %s.\n", codeList(missing))
	}
	return b.String()
}

// setups describes the commonest setup, and then how the other scenarios' differ from it.
func (all results) setups() string {
	var kinds []setup
	users := map[setup][]string{}
	for _, name := range scenarioNames() {
		if r, ok := all[name]; ok {
			if users[r.Setup] == nil {
				kinds = append(kinds, r.Setup)
			}
			users[r.Setup] = append(users[r.Setup], name)
		}
	}
	if kinds == nil {
		return "\nNothing has been measured.\n"
	}
	slices.SortStableFunc(kinds, func(a, b setup) int { return len(users[b]) - len(users[a]) })
	usual := kinds[0].facts()
	text := new(table).format([]string{"Setup", ""}, usual)
	for _, kind := range kinds[1:] {
		var differences []string
		for i, fact := range kind.facts() {
			if fact[1] != usual[i][1] {
				differences = append(differences, fact[1])
			}
		}
		text += tableLine([]string{"But for " + codeList(users[kind]), strings.Join(differences, "; ")})
	}
	return text
}

func codeList(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
