// Package nearest finds the name that a misspelt one was probably meant to be.
package nearest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	longestName = 100
	mostListed  = 40
)

var plain = strings.NewReplacer("_", "", "-", "", " ", "")

// Name returns the closest of names, or "" if none is close.
func Name(wrong string, names []string) string {
	if len(wrong) > longestName {
		return ""
	}
	a := strings.ToLower(plain.Replace(wrong))
	best, least := "", 0
	for _, name := range names {
		b := strings.ToLower(plain.Replace(name))
		distance, shorter := levenshtein.ComputeDistance(a, b), min(len(a), len(b))
		alike := distance <= shorter/3 || distance == 2 && len(a) == len(b) && shorter > 3 ||
			shorter >= 3 && (strings.Contains(a, b) || strings.Contains(b, a))
		if alike && (best == "" || distance < least) {
			best, least = name, distance
		}
	}
	return best
}

// Hint returns `; did you mean "NAME"?`, or "" if none of names is close.
func Hint(wrong string, names []string) string {
	if name := Name(wrong, names); name != "" {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

// Choices returns [Hint] or, failing that, a list of all the names.
func Choices(wrong string, names []string) string {
	if hint := Hint(wrong, names); hint != "" || len(names) == 0 {
		return hint
	}
	return "; the choices are " + List(names)
}

// List joins names with commas, and leaves out the end of a very long list.
func List(names []string) string {
	if more := len(names) - mostListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostListed], ", "), more)
	}
	return strings.Join(names, ", ")
}
