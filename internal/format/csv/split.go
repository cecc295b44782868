// Package csv reads and writes tables of separated values.
//
// A quote opens a field only as its first character, spaces aside. Elsewhere it
// is text, so 5" is read as it stands.
package csv

import (
	"bytes"
	"strings"
	"unsafe"

	"github.com/tranche/tranche/internal/format"
)

// dialect is all that it takes to find rows and cells.
type dialect struct {
	separator byte
	// columns and width are a row's cells without and with the empty ones that
	// end it. Both are 0 while the header is being looked for.
	columns, width int
	untrimmed      bool
	limits         format.Limits
}

func newDialect(separator byte, o format.Options) dialect {
	return dialect{separator: separator, untrimmed: o.NoTrim, limits: o.Limits}
}

func (d *dialect) space(c byte) bool {
	return (c == ' ' || c == '\t') && c != d.separator && !d.untrimmed
}

func (d *dialect) skipSpace(text string, i int) int {
	for i < len(text) && d.space(text[i]) {
		i++
	}
	return i
}

// Split implements [format.Codec]. A quote that does not close properly ends its
// row with its own line, so that it costs one record and swallows no other.
func (d *dialect) Split(data []byte, atEOF bool) (format.Row, bool) {
	first, ok := format.SplitLine(data, atEOF)
	if !ok {
		return first, false
	}
	text := unsafe.String(unsafe.SliceData(data), len(data))
	row := first
	for i := 0; ; {
		open := strings.IndexByte(text[i:row.End], '"')
		if open < 0 {
			break
		}
		if i += open + 1; !d.startsCell(text[:i-1]) {
			continue
		}
		end := closingQuote(text, i)
		if end < 0 {
			return row, atEOF
		}
		if i = d.skipSpace(text, end+1); i < len(text) && text[i] != d.separator && text[i] != '\n' && text[i] != '\r' {
			return row, true
		}
		if i > row.End {
			rest, ok := format.SplitLine(data[i:], atEOF)
			if !ok {
				return row, false
			}
			lines := row.Lines + lineEnds(data[row.Next:i]) + rest.Lines
			row = format.Row{End: i + rest.End, Next: i + rest.Next, Lines: lines}
		}
	}
	if row != first {
		return d.judge(text, first, row), true
	}
	if row.Lines == 0 && strings.HasSuffix(text[:row.End], "\x1a") {
		row.End-- // the mark with which DOS ended a file
	}
	row.Blank = d.blank(text[:row.End])
	return row, true
}

func (d *dialect) startsCell(before string) bool {
	i := len(before)
	for i > 0 && d.space(before[i-1]) {
		i--
	}
	return i == 0 || before[i-1] == d.separator
}

// closingQuote returns the index of the first quote from i on that is not doubled, or -1.
func closingQuote(text string, i int) int {
	for {
		next := strings.IndexByte(text[i:], '"')
		if next < 0 {
			return -1
		}
		if i += next; i+1 == len(text) || text[i+1] != '"' {
			return i
		}
		i += 2
	}
}

func lineEnds(data []byte) int {
	return bytes.Count(data, []byte("\n")) + bytes.Count(data, []byte("\r")) - bytes.Count(data, []byte("\r\n"))
}

func (d *dialect) blank(line string) bool {
	for i := range len(line) {
		if line[i] != d.separator && line[i] != ' ' && line[i] != '\t' {
			return false
		}
	}
	return true
}

// judge looks at a row of several lines for a stray quote that another happened to close.
func (d *dialect) judge(text string, first, row format.Row) format.Row {
	if d.width < 2 {
		return row
	}
	looksWhole := func(line string) bool { return strings.Count(line, string(d.separator)) == d.width-1 }
	if !looksWhole(text[:first.End]) {
		return row
	}
	for line := range strings.FieldsFuncSeq(text[first.Next:row.End], func(r rune) bool { return r == '\n' || r == '\r' }) {
		if !looksWhole(line) {
			return row
		}
	}
	if cells, err := d.cells(nil, text[:row.End]); err != nil || !d.fits(cells) {
		return first
	}
	row.Doubtful = true
	return row
}
