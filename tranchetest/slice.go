package tranchetest

import (
	"context"
	"io"
	"strconv"

	"github.com/tranche/tranche"
)

// Slice returns a source of these records, for tests of stages and sinks.
func Slice[T any](records ...T) tranche.Source[T] { return sliceSource[T](records) }

type sliceSource[T any] []T

func (s sliceSource[T]) Open(_ context.Context, cursor []byte) (_ tranche.Reader[T], err error) {
	r := &sliceReader[T]{all: s}
	if cursor != nil {
		r.next, err = strconv.Atoi(string(cursor))
	}
	return r, err
}

type sliceReader[T any] struct {
	all  []T
	next int
}

func (r *sliceReader[T]) Cut(_ context.Context, limit int) (tranche.Cut[T], error) {
	if r.next >= len(r.all) {
		return nil, io.EOF
	}
	cut := sliceCut[T]{r.all[r.next:min(r.next+limit, len(r.all))], r.next}
	r.next += cut.Len()
	return cut, nil
}

func (*sliceReader[T]) Close() error { return nil }

type sliceCut[T any] struct {
	records []T
	start   int
}

func (c sliceCut[T]) Len() int                { return len(c.records) }
func (c sliceCut[T]) Decode(i int) (T, error) { return c.records[i], nil }
func (c sliceCut[T]) Cursor(n int) []byte     { return []byte(strconv.Itoa(c.start + n)) }
func (sliceCut[T]) Origin(int) tranche.Origin { return tranche.Origin{} }
