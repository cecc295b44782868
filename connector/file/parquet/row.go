package parquet

import (
	"github.com/parquet-go/parquet-go"

	"github.com/tranche/tranche/internal/format/cells"
)

// row has, for each leaf, the values of one record that are not spelled yet.
type row [][]parquet.Value

func comma(dst []byte, i int) []byte {
	if i == 0 {
		return dst
	}
	return append(dst, ',')
}

func (r row) appendField(dst []byte, n *node) []byte {
	present := r[n.first][0].DefinitionLevel() >= n.defined
	if !present {
		for leaf := n.first; leaf < n.end; leaf++ {
			r[leaf] = r[leaf][1:]
		}
	}
	if !n.repeated {
		if !present {
			return append(dst, "null"...)
		}
		return r.appendContent(dst, n)
	}
	opening, closing := "[", "]"
	if n.keyed {
		opening, closing = cells.OpenFields, cells.CloseFields
	}
	dst = append(dst, opening...)
	for i := 0; present; i++ {
		dst = r.appendContent(comma(dst, i), n)
		present = len(r[n.first]) > 0 && r[n.first][0].RepetitionLevel() == n.repeats
	}
	return append(dst, closing...)
}

func (r row) appendContent(dst []byte, n *node) []byte {
	switch {
	case n.spell != nil:
		v := r[n.first][0]
		r[n.first] = r[n.first][1:]
		return n.spell(dst, v)
	case n.keyed:
		return r.appendField(append(r.appendField(dst, n.children[0]), ':'), n.children[1])
	case n.wraps:
		return r.appendField(dst, n.children[0])
	}
	dst = append(dst, cells.OpenFields...)
	for i, child := range n.children {
		dst = r.appendField(append(cells.AppendText(comma(dst, i), child.name), ':'), child)
	}
	return append(dst, cells.CloseFields...)
}
