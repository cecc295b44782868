package sqldb

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/bind"
	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/internal/database"
	"github.com/tranche/tranche/record"
)

// Lookup returns a function for a stage to call. It runs a statement with in's
// fields as the named values, and returns the first row and whether there was one.
//
// Each call commits by itself. If the statement changes anything, mark the stage
// [tranche.Effectful]: it runs at least once for each record.
func Lookup[In, Row any](db DB, statement string, opts ...Option) func(ctx context.Context, in In) (Row, bool, error) {
	e := newEndpoint[In](database.Options{DB: db, SQL: statement}, opts)
	binder, unbound := bind.For[Row]()
	shared := tranche.Resource(func(ctx context.Context) (*pool[In], error) {
		o, err := e.resolve(ctx)
		if err = errors.Join(err, unbound); err != nil {
			return nil, err
		}
		call, err := newCall(e, o)
		return &pool[In]{call: call, readOnly: tranche.RunOf(ctx).Preview}, err
	})
	return func(ctx context.Context, in In) (row Row, found bool, _ error) {
		p, err := shared(ctx)
		if err != nil {
			return row, false, err
		}
		first, err := p.first(ctx, in)
		if first == nil || err != nil {
			return row, false, err
		}
		if err := binder.CheckColumns(first.Shape().Names()); err != nil {
			return row, false, err
		}
		row, err = binder.FromRecord(first)
		return row, err == nil, tranche.Reject(err)
	}
}

// pool has a connection for each call that has been under way at once.
type pool[T any] struct {
	call[T]
	readOnly bool

	mu   sync.Mutex
	idle []*database.Conn
}

func (p *pool[T]) first(ctx context.Context, in T) (first *record.Record, _ error) {
	bound, err := p.bind(ctx, in)
	if err != nil {
		return nil, err
	}
	conn, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	first, err = firstRow(ctx, conn, bound)
	if class, _ := core.Classify(err); err != nil && class != core.Rejected {
		// The idle ones are likely to be as dead, and each would use up an attempt.
		return nil, errors.Join(err, conn.Close(), p.Close())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, conn)
	return first, err
}

func firstRow(ctx context.Context, conn *database.Conn, bound database.Bound) (first *record.Record, err error) {
	var shape *record.Shape
	err = conn.Query(ctx, bound, database.Result{
		Head: func(columns []database.Column) (err error) {
			shape, err = shapeOf(columns)
			return err
		},
		Row: func(values []record.Value) error {
			if first == nil {
				first = new(shape.Record(slices.Clone(values)))
			}
			return nil
		},
	})
	return first, err
}

func (p *pool[T]) take(ctx context.Context) (*database.Conn, error) {
	p.mu.Lock()
	if n := len(p.idle); n > 0 {
		defer p.mu.Unlock()
		conn := p.idle[n-1]
		p.idle = p.idle[:n-1]
		return conn, nil
	}
	p.mu.Unlock()
	conn, err := database.Connect(ctx, p.options.DB, false)
	if err == nil && p.readOnly {
		if err = conn.Do(ctx, conn.ReadOnly); err != nil {
			_ = conn.Close() // err says more
		}
	}
	return conn, err
}

func (p *pool[T]) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		_ = conn.Close() // each call has committed
	}
	p.idle = nil
	return nil
}
