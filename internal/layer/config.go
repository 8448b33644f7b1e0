package layer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ramjet/ramjet/internal/message"
)

// NoneNegative returns an error that names a negative one among the fields of a
// package's Config.
func NoneNegative(pkg string, fields map[string]int64) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] < 0 {
			return fmt.Errorf("%s: Config.%s is negative", pkg, name)
		}
	}
	return nil
}

// CheckNames returns an error unless every name in a Config's field could be a header's.
func CheckNames(pkg, field string, names []string) error {
	for i, name := range names {
		if !message.IsToken(name) {
			return fmt.Errorf("%s: Config.%s[%d] is %q, which is not a header's name", pkg, field, i, name)
		}
	}
	return nil
}
