package csv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/tranche/tranche/internal/format"
)

var errUnclosed = errors.New(`a quote opens and is not properly closed; close it, and double any quote inside a value ("")`)

// cells appends a row's values to dst. After an error, dst ends before the cell at fault.
func (d *dialect) cells(dst []string, row string) ([]string, error) {
	mostColumns := d.limits.ColumnLimit()
	for len(dst) < mostColumns {
		if dst, row = d.plainCells(dst, row); len(dst) >= mostColumns {
			break
		}
		row = row[d.skipSpace(row, 0):]
		var cell string
		var end int
		if row != "" && row[0] == '"' {
			closing := closingQuote(row, 1)
			if closing < 0 {
				return dst, errUnclosed
			}
			if end = d.skipSpace(row, closing+1); end < len(row) && row[end] != d.separator {
				return dst, fmt.Errorf(`%s follows a closing quote; double any quote inside a value ("")`, format.Quote(row[end:]))
			}
			cell = strings.ReplaceAll(row[1:closing], `""`, `"`)
		} else {
			if end = strings.IndexByte(row, d.separator); end < 0 {
				end = len(row)
			}
			for cell = row[:end]; cell != "" && d.space(cell[len(cell)-1]); {
				cell = cell[:len(cell)-1]
			}
		}
		if dst = append(dst, cell); end == len(row) {
			return dst, nil
		}
		row = row[end+1:]
	}
	return dst, d.limits.TooWide()
}

// plainCells takes from the start of row the cells that need no unquoting or
// trimming, but never the last. It finds the separators eight bytes at a time.
func (d *dialect) plainCells(dst []string, row string) (_ []string, rest string) {
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	start, mostColumns := 0, d.limits.ColumnLimit()
	for i := 0; i+8 <= len(row) && len(dst) < mostColumns; i += 8 {
		word := binary.LittleEndian.Uint64([]byte(row[i:i+8])) ^ uint64(d.separator)*ones
		for found := ^((word&lows + lows) | word | lows); found != 0; found &= found - 1 {
			end := i + bits.TrailingZeros64(found)/8
			if end > start && (row[start] <= '"' || row[end-1] <= ' ') {
				return dst, row[start:]
			}
			dst, start = append(dst, row[start:end]), end+1
		}
	}
	return dst, row[start:]
}

// fits reports whether each cell's column is beyond doubt. An empty cell too
// many is not let pass: the row may have an unquoted separator and an empty last column.
func (d *dialect) fits(cells []string) bool {
	if len(cells) == d.width {
		return len(cells) == d.columns || format.Used(cells) <= d.columns
	}
	return len(cells) == d.columns && format.Used(cells) == d.columns
}
