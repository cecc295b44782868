package engine

import "context"

// Map returns a stage that replaces each value.
func Map[A, B any](name string, fn func(context.Context, A) (B, error)) Node {
	return Node{Name: name, run: func(ctx context.Context, w *worker, c *chunk) error {
		in := c.rows.(*rows[A])
		out := &rows[B]{refs: in.refs[:0]}
		if same, ok := c.rows.(*rows[B]); ok {
			out.values = same.values[:0]
		} else {
			out.values = make([]B, 0, len(in.values))
		}
		c.rows = out
		return each(ctx, w, in, fn, func(_ A, result B, at ref) { out.add(result, at) })
	}}
}

// Filter returns a stage that keeps the values for which keep is true.
func Filter[T any](name string, keep func(context.Context, T) (bool, error)) Node {
	return Node{Name: name, run: func(ctx context.Context, w *worker, c *chunk) error {
		in := c.rows.(*rows[T])
		out := &rows[T]{in.values[:0], in.refs[:0]}
		c.rows = out
		return each(ctx, w, in, keep, out.addIf)
	}}
}

// Split returns a stage that replaces each value with any number of them.
func Split[A, B any](name string, fn func(context.Context, A) ([]B, error)) Node {
	return Node{Name: name, run: func(ctx context.Context, w *worker, c *chunk) error {
		in, out := c.rows.(*rows[A]), new(rows[B])
		c.rows = out
		next := ref{record: -1}
		return each(ctx, w, in, fn, func(_ A, children []B, at ref) {
			if at.record != next.record {
				next = ref{record: at.record}
			}
			for _, child := range children {
				out.add(child, next)
				next.sub++
			}
		})
	}}
}

// To returns a node that offers the values to a sink, if when is nil or true for them.
func To[T any](name string, sink Sink, when func(context.Context, T) (bool, error)) Node {
	if when == nil {
		when = func(context.Context, T) (bool, error) { return true, nil }
	}
	return Node{Name: name, Sink: &sink, run: func(ctx context.Context, w *worker, c *chunk) error {
		in := c.rows.(*rows[T])
		out := &rows[T]{make([]T, 0, len(in.values)), make([]ref, 0, len(in.refs))}
		c.offers = append(c.offers, offer{rows: out})
		return each(ctx, w, in, when, out.addIf)
	}}
}

func (r *rows[T]) addIf(v T, keep bool, at ref) {
	if keep {
		r.add(v, at)
	}
}

// each calls fn for the values of the records that have not failed, and gives
// use each result. Use may overwrite the rows that have been passed.
func each[A, B any](ctx context.Context, w *worker, in *rows[A], fn func(context.Context, A) (B, error), use func(A, B, ref)) error {
	c := w.chunk
	for i, at := range in.refs {
		if c.slots[at.record].failure != nil {
			continue
		}
		if w.abort.Load() {
			return context.Cause(ctx)
		}
		w.at = at
		v := in.values[i]
		result, err := fn(ctx, v)
		if err != nil {
			result, err = again(ctx, w, fn, v, err)
		}
		if err == nil {
			use(v, result, at)
		} else if err := c.blame(at.record, w.node, err); err != nil {
			return err
		}
	}
	return nil
}

// again is apart from each so that only a failing call moves its result to the heap.
func again[A, B any](ctx context.Context, w *worker, fn func(context.Context, A) (B, error), v A, first error) (result B, _ error) {
	err := w.retrier.after(ctx, first, func() (err error) {
		result, err = fn(ctx, v)
		return err
	})
	return result, err
}
