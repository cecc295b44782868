package csv

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/format"
	"github.com/tranche/tranche/record"
)

type codec struct {
	dialect
	shape *record.Shape
	types []*format.Type // by column; nil for text
}

// NewCodec returns the reader of the records after head.
func NewCodec(head format.Head, o format.Options) (format.Codec, error) {
	if len(head.Separator) != 1 {
		return nil, errors.New("the separator is not known")
	}
	names, err := respell(head.Names, wanted(o))
	if err != nil {
		return nil, err
	}
	c := &codec{dialect: dialect{head.Separator[0], len(names), max(head.Width, len(names))}, types: make([]*format.Type, len(names))}
	if c.shape, err = record.NewShape(names...); err != nil {
		return nil, fmt.Errorf("%w in the header; give each column its own name with columns", err)
	}
	if len(names) == 0 {
		return c, nil
	}
	for _, field := range o.Types {
		i := c.shape.Index(field.Name)
		if i < 0 {
			i = slices.IndexFunc(names, func(name string) bool { return format.Fold(name) == format.Fold(field.Name) })
		}
		if i < 0 {
			return nil, fmt.Errorf("types: %w", format.NoColumn(field.Name, names))
		}
		if field.Kind != record.KindText {
			c.types[i] = &field.Type
		}
	}
	return c, nil
}

// respell gives a column the job's spelling, unless the job also uses the column's own.
func respell(columns, wanted []string) ([]string, error) {
	names := slices.Clone(columns)
	for _, want := range wanted {
		if slices.Contains(names, want) {
			continue
		}
		folded, found := format.Fold(want), -1
		for i, name := range names {
			if format.Fold(name) != folded || slices.Contains(wanted, name) {
				continue
			}
			if found >= 0 {
				return nil, fmt.Errorf("both %s and %s could be the column %q; give each its own name with columns", format.Quote(names[found]), format.Quote(name), want)
			}
			found = i
		}
		if found >= 0 {
			names[found] = want
		}
	}
	return names, nil
}

func (c *codec) Columns() []string { return c.shape.Names() }

func (c *codec) Decoder(records int) format.Decoder {
	slab := format.Slab{Expected: records}
	names := c.shape.Names()
	cells := make([]string, 0, c.width)
	return func(text string) (_ *record.Record, err error) {
		switch cells, err = c.cells(cells[:0], text); {
		case err != nil && len(cells) < len(names):
			return nil, fmt.Errorf("%s: %w", names[len(cells)], err)
		case err != nil:
			return nil, err
		case !c.fits(cells):
			return nil, c.misfit(text, len(cells))
		}
		r := slab.New(c.shape)
		values := r.Values()
		for i, t := range c.types {
			if t == nil {
				values[i] = record.Text(cells[i])
			} else if values[i], err = t.Parse(cells[i]); err != nil {
				return nil, fmt.Errorf("%s: %w", names[i], err)
			}
		}
		return r, nil
	}
}

func (c *codec) misfit(text string, cells int) error {
	separator := string(c.separator)
	advice := fmt.Sprintf("a value that holds %q must be quoted", separator)
	switch {
	case strings.ContainsAny(text, "\r\n"):
		advice = "it spans several lines, so look for a stray quote"
	case cells < c.width:
		advice = fmt.Sprintf("each needs its %q even if it is empty, and a value that holds a line break must be quoted", separator)
	case cells == c.width:
		return fmt.Errorf("the row has a value after the last of the %d columns; name its column in the header or with columns", c.columns)
	}
	has, expected := fmt.Sprint(cells, " fields"), fmt.Sprint(c.width, " are")
	if cells == 1 {
		has = "1 field"
	}
	if c.width == 1 {
		expected = "1 is"
	}
	return fmt.Errorf("the row has %s where %s expected; %s", has, expected, advice)
}
