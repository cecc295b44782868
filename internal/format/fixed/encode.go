package fixed

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/format"
	"github.com/tranche/tranche/record"
)

// NewEncoder returns an encoder that puts numbers at the right of their columns
// and all else at the left. It cuts nothing short.
func NewEncoder(t format.Table) format.Encoder {
	// Of the layouts that fit a record, the one that keeps most of it is taken.
	layouts := slices.Clone(t.AllLayouts())
	slices.SortStableFunc(layouts, func(a, b format.Layout) int { return len(b.Spans) - len(a.Spans) })
	var line []rune
	return func(dst []byte, r *record.Record) (_ []byte, misfit error) {
		for _, l := range layouts {
			if len(layouts) > 1 && slices.ContainsFunc(l.Spans, func(s format.Span) bool { return r.Shape().Index(s.Name) < 0 }) {
				continue
			}
			var err error
			if line, err = layOut(line[:0], l, r); !strings.HasPrefix(string(line), l.Prefix) {
				misfit = fmt.Errorf("the record has the fields of the layout with the prefix %q, but they do not spell that prefix", l.Prefix)
				continue
			}
			text := string(line)
			if err == nil && blank([]byte(text)) {
				err = errors.New("all of the record's columns are empty, and a blank line would be read as no record")
			}
			if err != nil {
				return dst, err
			}
			return append(append(dst, text...), '\n'), nil
		}
		if misfit == nil {
			misfit = fmt.Errorf("the record lacks a column of each layout; its fields are %s", format.QuoteAll(r.Shape().Names()))
		}
		return dst, misfit
	}
}

// layOut goes on after an error, so that the line's prefix can be judged.
func layOut(line []rune, l format.Layout, r *record.Record) (_ []rune, first error) {
	line = append(line, []rune(l.Prefix)...)
	for width := l.Width(); len(line) < width; {
		line = append(line, ' ')
	}
	for _, span := range l.Spans {
		if err := put(line[span.From-1:span.To], r.Get(span.Name)); err != nil && first == nil {
			first = fmt.Errorf("%s: %w", span.Name, err)
		}
	}
	return line, first
}

func put(column []rune, v record.Value) error {
	text, err := v.AppendText(nil)
	if err == nil {
		err = format.CheckOutput(string(text))
	}
	cell := bytes.Runes(text)
	switch kind := v.Kind(); {
	case err != nil:
		return err
	case bytes.ContainsAny(text, "\r\n"):
		return fmt.Errorf("%s holds a line break; write csv or jsonl to keep it", format.Quote(string(text)))
	case len(cell) > len(column):
		return fmt.Errorf("%s has %d characters, and its column has room for %d; widen the column, or shorten the value with set", format.Quote(string(text)), len(cell), len(column))
	case kind == record.KindInt || kind == record.KindDecimal || kind == record.KindFloat:
		column = column[len(column)-len(cell):]
	}
	copy(column, cell)
	return nil
}
