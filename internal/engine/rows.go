package engine

import (
	"cmp"
	"slices"
	"sync"
)

// ref ties a value to its source record. The values of a split record have subs from 0.
type ref struct{ record, sub int32 }

func (a ref) compare(b ref) int {
	return cmp.Or(cmp.Compare(a.record, b.record), cmp.Compare(a.sub, b.sub))
}

// firstRow returns the place of a record's first row, or of the next record's if it has none.
func firstRow(refs []ref, record int) int {
	i, _ := slices.BinarySearchFunc(refs, ref{record: int32(record)}, ref.compare)
	return i
}

// rows are a chunk's values at one node, in source order.
type rows[T any] struct {
	values []T
	refs   []ref
}

// rowSet is what the engine does with [rows] of any type.
type rowSet interface {
	places() []ref
	value(row int) any
	// pick returns a slice of the values at these places.
	pick(rows []int) any
	begin(d Draft, row int) error
	encode(d Draft, c *chunk, sink int, node string) (*encoded, error)
	// gather appends to a slice of values, which may be nil, those that the
	// records from lo to hi owe to the sink. It also returns the new length.
	gather(to any, c *chunk, sink, lo, hi int) (any, int)
}

func (r *rows[T]) add(v T, at ref) {
	r.values, r.refs = append(r.values, v), append(r.refs, at)
}

func (r *rows[T]) places() []ref     { return r.refs }
func (r *rows[T]) value(row int) any { return r.values[row] }

func (r *rows[T]) pick(rows []int) any {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = r.values[row]
	}
	return values
}

func (r *rows[T]) begin(d Draft, row int) error { return d.(encoding[T]).Begin(r.values[row]) }

func (r *rows[T]) encode(d Draft, c *chunk, sink int, node string) (*encoded, error) {
	encode := d.(encoding[T]).Encoder()
	out := encodedPool.Get().(*encoded)
	data, ends := out.data[:0], out.ends[:0]
	for i, at := range r.refs {
		if c.slots[at.record].owes(sink) {
			longer, err := encode(data, r.values[i])
			if err == nil {
				data = longer
			} else if err := c.blame(at.record, node, r.values[i], err); err != nil {
				return nil, err
			}
		}
		ends = append(ends, len(data))
	}
	out.data, out.ends = data, ends
	return out, nil
}

func (r *rows[T]) gather(to any, c *chunk, sink, lo, hi int) (any, int) {
	values, _ := to.([]T)
	for i := firstRow(r.refs, lo); i < len(r.refs) && int(r.refs[i].record) < hi; i++ {
		if c.slots[r.refs[i].record].owes(sink) {
			values = append(values, r.values[i])
		}
	}
	return values, len(values)
}

// encoded is rows as a draft's bytes. Row i ends at ends[i].
type encoded struct {
	data []byte
	ends []int
}

var encodedPool = sync.Pool{New: func() any { return new(encoded) }}

// take returns the bytes of the rows that the sink is still owed, and notes that it has them.
func (e *encoded) take(c *chunk, sink int, refs []ref) []byte {
	kept, from := 0, 0
	for i, at := range refs {
		if int(at.record) >= len(c.slots) {
			break
		}
		if s := &c.slots[at.record]; s.owes(sink) {
			if kept != from {
				copy(e.data[kept:], e.data[from:e.ends[i]])
			}
			kept += e.ends[i] - from
			if i+1 == len(refs) || refs[i+1].record != at.record {
				s.taken |= sinkBit(sink)
			}
		}
		from = e.ends[i]
	}
	return e.data[:kept]
}
