package format

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A table can hold rows that are no records, and look like them: totals, units, a second header.

var (
	totalsLabel = regexp.MustCompile(`(?i)^((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|summa|gesamt|gesamtsumme|insgesamt)\s*:?$`)
	figure      = regexp.MustCompile(`^[-+]?[\d.,' ]*\d$`)
	noValue     = regexp.MustCompile(`(?i)^(#?n[/.]?a\.?|nan|null|nil|none|missing|unknown|\\N)$`)
)

// IsFigure reports whether text is a number, whatever its marks.
func IsFigure(text string) bool { return figure.MatchString(text) }

// LooksLikeTotals reports whether a row has one label such as Total, and otherwise only numbers and gaps.
func LooksLikeTotals(cells []string) bool {
	words := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" || IsFigure(cell) })
	return len(words) == 1 && Filled(cells) > 1 && totalsLabel.MatchString(words[0])
}

// ErrTotals is for a last row that would otherwise pass for a record.
var ErrTotals = errors.New("the last row looks like a row of totals; set skip_last to leave it out, counting blank rows after it, or skip_last: 0 if it is a record")

// LooksLikeUnits reports whether the first of a table's rows has words only
// above columns of numbers, and no number itself.
func (t Table) LooksLikeUnits(rows [][]string) bool {
	if len(rows) < 2 || len(rows[0]) < 2 {
		return false
	}
	units, bare := 0, true
	for i, cell := range rows[0] {
		figures, words := 0, 0
		for _, row := range rows[1:] {
			if i < len(row) && IsFigure(row[i]) {
				figures++
			} else if i < len(row) && strings.ContainsFunc(row[i], unicode.IsLetter) {
				words++
			}
		}
		switch {
		case cell == "" || t.IsNull(cell):
			bare = false
		case noValue.MatchString(cell):
		case IsFigure(cell):
			return false
		case figures > 4*words:
			units++
		case cell != "-" && !strings.ContainsAny(cell[:1], "(["):
			return false
		default:
			bare = false
		}
	}
	// With no gap and no bracket, a few rows of numbers are too little to go by.
	return units > 0 && (!bare || len(rows) > 3)
}

// CheckUnits refuses a first row that looks like units, unless the job settles
// that or the row is not well typed, so that it fails by itself.
func (t Table) CheckUnits(rows [][]string, decodes func() bool) error {
	if t.Units != nil || !t.LooksLikeUnits(rows) || !decodes() {
		return nil
	}
	return fmt.Errorf("the row under the header looks like units (%s); set units: true to leave it out, or units: false if it is a record", QuoteAll(rows[0]))
}

// ErrSecondHeader is for a row that repeats the header.
var ErrSecondHeader = errors.New("the row repeats the header, as where files were joined; read them with a glob, or allow for it with max_failed")

// Explain adds to the error of a row that does not fit its types what else the row may be.
func Explain(err error, cells []string) error {
	switch {
	case LooksLikeTotals(cells):
		return fmt.Errorf("%w; if this is a row of totals at the end, set skip_last", err)
	case len(cells) > 1 && !strings.ContainsAny(strings.Join(cells, ""), "0123456789"):
		return fmt.Errorf("%w; if this is a row of units under the header, set units: true", err)
	}
	return err
}
