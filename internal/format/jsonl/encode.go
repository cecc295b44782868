package jsonl

import (
	"fmt"

	"github.com/tranche/tranche/internal/format"
	"github.com/tranche/tranche/record"
)

// NewEncoder returns an encoder of all of a record's fields or, given columns,
// of those alone and in that order.
func NewEncoder(columns []string) format.Encoder {
	return (&encoder{columns: columns, plans: map[*record.Shape][]member{}}).encode
}

type encoder struct {
	columns []string
	shape   *record.Shape
	members []member
	plans   map[*record.Shape][]member
}

const shortKey = 16

type member struct {
	name string
	key  []byte // quoted, with the comma before it and the colon after
	// short is the start of key, since copying a fixed length takes no call.
	short [shortKey]byte
	place int // in the shape, or -1
}

func (e *encoder) plan(shape *record.Shape) ([]member, error) {
	if members, ok := e.plans[shape]; ok {
		return members, nil
	}
	names := e.columns
	if len(names) == 0 {
		names = shape.Names()
	}
	members := make([]member, len(names))
	for i, name := range names {
		key, err := record.Text(name).AppendJSON([]byte(",")[:min(i, 1)])
		if err != nil {
			return nil, fmt.Errorf("the field name %s is not UTF-8", format.Quote(name))
		}
		members[i] = member{name: name, key: append(key, ':'), place: shape.Index(name)}
		copy(members[i].short[:], members[i].key)
	}
	if len(e.plans) == format.MostShapes {
		clear(e.plans)
	}
	e.plans[shape] = members
	return members, nil
}

func (e *encoder) encode(dst []byte, r *record.Record) (_ []byte, err error) {
	if shape := r.Shape(); shape != e.shape {
		members, err := e.plan(shape)
		if err != nil {
			return dst, err
		}
		e.shape, e.members = shape, members
	}
	start, values := len(dst), r.Values()
	dst = append(dst, '{')
	for i := range e.members {
		m := &e.members[i]
		if n := len(dst); len(m.key) <= shortKey && cap(dst)-n >= shortKey {
			*(*[shortKey]byte)(dst[n : n+shortKey]) = m.short
			dst = dst[:n+len(m.key)]
		} else {
			dst = append(dst, m.key...)
		}
		if m.place < 0 {
			dst = append(dst, "null"...)
		} else if dst, err = values[m.place].AppendJSON(dst); err != nil {
			return dst[:start], fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return append(dst, '}', '\n'), nil
}
