package csv

import (
	"cmp"
	"slices"
)

// Sample is a file's first rows, for when nothing is known of its header.
type Sample struct {
	// Rival, unless it is 0, fits as well as Separator.
	Separator, Rival byte
	Rows             [][]string
	// Above counts the lines before each row, as skip_lines does.
	Above []int
	// Agreeing counts the rows of the commonest width, of two cells or more.
	Agreeing int

	width, misquoted, favoured int
}

// NewSample splits data by the separator under which most rows have the same width.
func NewSample(path string, data []byte, atEOF bool) Sample {
	separators, length := candidates(data)
	var all []Sample
	for _, separator := range separators {
		r, s := &reading{dialect: dialect{separator: separator}}, Sample{Separator: separator}
		r.sample(data[length:], atEOF)
		votes := map[int]int{}
		for _, row := range r.rows {
			s.Rows, s.Above = append(s.Rows, row.cells), append(s.Above, row.line-1)
			if votes[len(row.cells)]++; len(row.cells) > 1 && votes[len(row.cells)] > s.Agreeing {
				s.Agreeing, s.width = votes[len(row.cells)], len(row.cells)
			}
		}
		if s.misquoted = r.misquoted(); named(path, separator) && 2*s.Agreeing > len(s.Rows) {
			s.favoured = 1
		}
		all = append(all, s)
	}
	better := func(a, b Sample) int {
		return cmp.Or(cmp.Compare(b.favoured, a.favoured), cmp.Compare(b.Agreeing, a.Agreeing), cmp.Compare(a.misquoted, b.misquoted))
	}
	slices.SortStableFunc(all, func(a, b Sample) int { return cmp.Or(better(a, b), cmp.Compare(b.width, a.width)) })
	if len(all) > 1 && all[1].Agreeing > 0 && better(all[0], all[1]) == 0 {
		all[0].Rival = all[1].Separator
	}
	return all[0]
}

// Cells returns those of one line, or nil if its quotes are not whole.
func (s Sample) Cells(line string) []string {
	cells, err := (&dialect{separator: s.Separator}).cells(nil, line)
	if err != nil {
		return nil
	}
	return cells
}
