package format

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tranche/tranche/internal/core"
)

// Fold returns what a name has in common with its spellings in another case or
// with other spaces and underscores.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// Quote returns a user's value as it stands in a message: quoted, and shortened if it is long.
func Quote(s string) string {
	const longest = 60
	// Half a secret would not be found later.
	if s = core.Redact(s); utf8.RuneCountInString(s) > longest {
		return fmt.Sprintf("%.*q...", longest, s)
	}
	return strconv.Quote(s)
}

// QuoteAll returns names as they stand in a message.
func QuoteAll(names []string) string {
	const most = 50
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// NoColumn returns the error for a name that a table does not have.
func NoColumn(name string, columns []string) error {
	return fmt.Errorf("there is no column %s; the columns are %s", Quote(name), QuoteAll(columns))
}
