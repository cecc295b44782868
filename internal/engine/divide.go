package engine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tranche/tranche/record"
)

// divide returns the bounds of about n parts, in source order.
func (s Source) divide(ctx context.Context, n int) ([][]byte, error) {
	switch {
	case s.Divide != nil:
		return s.Divide(ctx, n)
	case s.Digest == nil:
		return nil, errors.New("this kind of source cannot be divided; leave out partition")
	}
	marks, whole, err := s.survey(ctx, n)
	var bounds [][]byte
	for i, from := 0, 0; i < n && from < len(marks) && err == nil; i++ {
		to := from + 1
		for to < len(marks) && (i == n-1 || marks[to].records < whole.records*int64(i+1)/int64(n)) {
			to++
		}
		end := whole
		if to < len(marks) {
			end = marks[to]
		}
		bounds, from = append(bounds, pack(record.Bytes(marks[from].cursor), number(end.records-marks[from].records), record.Bool(to == len(marks)), record.Bytes(end.cursor))), to
	}
	return bounds, err
}

// mark is a cursor, and the number of records before it.
type mark struct {
	cursor  []byte
	records int64
}

// survey goes through a source that gives the same records again, without decoding them. Only
// that finds where a record starts, when a quoted value may hold a line break. It returns marks at even distances, and the end.
func (s Source) survey(ctx context.Context, parts int) (marks []mark, end mark, err error) {
	const perPart, largestCut = 64, 4096
	reader, err := s.Open(ctx, nil)
	if err != nil {
		return nil, end, err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	marks = []mark{{}}
	for stride := int64(1); ; {
		cut, err := reader.Cut(ctx, int(min(stride, largestCut)))
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken input
			return marks, end, nil
		} else if err != nil {
			return nil, end, err
		}
		if cut.len > 0 && end.records-marks[len(marks)-1].records >= stride {
			marks = append(marks, end)
		}
		if end = (mark{cut.Cursor(cut.len), end.records + int64(cut.len)}); len(marks) > 2*perPart*parts {
			for i := range perPart * parts {
				marks[i] = marks[2*i]
			}
			marks, stride = marks[:perPart*parts], 2*stride
		}
	}
}

// part returns the source of one part.
func (s Source) part(bounds []byte) Source {
	whole := s
	if s.Divide != nil {
		s.Open = func(ctx context.Context, cursor []byte) (*Reader, error) { return whole.OpenPart(ctx, bounds, cursor) }
		return s
	}
	s.Open = func(ctx context.Context, cursor []byte) (*Reader, error) {
		parts, err := unpack(bounds, 4)
		if err == nil {
			err = whole.reaches(ctx, bytesOf(parts[3]))
		}
		if err != nil {
			return nil, err
		}
		r := &stretch{length: parts[1].Int(), last: parts[2].Bool()}
		from := bytesOf(parts[0])
		if cursor != nil {
			if from, r.read, err = innerCursor(cursor); err != nil {
				return nil, err
			}
		}
		if r.inner, err = whole.Open(ctx, from); err != nil {
			return nil, err
		}
		reader := &Reader{Cut: r.cut, Close: r.inner.Close}
		if r.inner.Replay != nil {
			reader.Replay = func(ctx context.Context, entry []byte) (*Cut, error) { return r.count(r.inner.Replay(ctx, entry)) }
		}
		return reader, nil
	}
	return s
}

// reaches has the source check all that lies before a part's end. The part is a number of records,
// so in an input that was edited, or in a worker's own copy, it would be other records than its share.
func (s Source) reaches(ctx context.Context, end []byte) error {
	reader, err := s.Open(ctx, end)
	if err == nil {
		_, err = reader.Cut(ctx, 1)
		_ = reader.Close() // it was only read
	}
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken input
		return nil
	}
	return fmt.Errorf("the input must be as it was when the step was divided: %w", err)
}

// stretch reads so many records from a cursor on or, if it is the last, all.
type stretch struct {
	inner        *Reader
	length, read int64
	last         bool
}

func (r *stretch) cut(ctx context.Context, limit int) (*Cut, error) {
	if !r.last {
		if limit = int(min(int64(limit), r.length-r.read)); limit == 0 {
			return nil, io.EOF
		}
	}
	return r.count(r.inner.Cut(ctx, limit))
}

func (r *stretch) count(cut *Cut, err error) (*Cut, error) {
	if err != nil {
		return nil, err
	}
	before, inner := r.read, cut.Cursor
	r.read += int64(cut.len)
	cut.Progress = min(1, float64(r.read)/float64(max(r.length, 1)))
	cut.Cursor = func(n int) []byte { return pack(record.Bytes(inner(n)), number(before+int64(n))) }
	return cut, nil
}

func innerCursor(cursor []byte) (_ []byte, read int64, _ error) {
	parts, err := unpack(cursor, 2)
	if err != nil {
		return nil, 0, err
	}
	return bytesOf(parts[0]), parts[1].Int(), nil
}
