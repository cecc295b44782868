package sqldb

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/database"
	"github.com/tranche/tranche/record"
)

// Exec returns a sink that runs a statement for each record, with its fields as the named values.
func Exec[T any](db DB, statement string, opts ...Option) tranche.Sink[T] {
	s := &sink[T]{endpoint: newEndpoint[T](database.Options{DB: db, SQL: statement}, opts)}
	s.writer = func(_ context.Context, c *database.Conn, o database.Options) (tranche.Writer[T], error) {
		call, err := newCall(s.endpoint, o)
		return execWriter[T]{c, call}, err
	}
	return tranche.Transactional[T](s)
}

// call is a statement whose values come from a T.
type call[T any] struct {
	endpoint[T]
	syntax    *database.Syntax
	statement database.Statement
	// fields has the record's name for each of the statement's.
	fields []string
}

func newCall[T any](e endpoint[T], o database.Options) (c call[T], err error) {
	e.options, c.syntax = o, database.SyntaxOf(o.DB)
	c.endpoint = e
	if c.statement, err = c.syntax.Parse(o.SQL); err != nil {
		return c, err
	}
	for _, name := range c.statement.Names {
		if known := e.binder.Names(); known != nil && o.Args[name] == nil {
			i, err := findName(name, known)
			if err != nil {
				return c, fmt.Errorf("the statement's :%s: %w", name, err)
			}
			name = known[i]
		}
		c.fields = append(c.fields, name)
	}
	return c, nil
}

func (c call[T]) bind(ctx context.Context, v T) (database.Bound, error) {
	r, err := c.binder.ToRecord(v)
	if err != nil {
		return database.Bound{}, tranche.Reject(err)
	}
	values := make([]record.Value, len(c.fields))
	for i, name := range c.statement.Names {
		if arg := c.options.Args[name]; arg == nil {
			values[i] = r.Get(c.fields[i])
		} else if values[i], err = arg(ctx, r); err != nil {
			return database.Bound{}, err
		}
	}
	return c.syntax.Bind(c.statement, values), nil
}

type execWriter[T any] struct {
	conn *database.Conn
	call call[T]
}

func (execWriter[T]) Bulk() bool { return true }

func (w execWriter[T]) Write(ctx context.Context, rows []T) error {
	var batch []database.Bound
	size := 0
	for i, row := range rows {
		bound, err := w.call.bind(ctx, row)
		if err != nil {
			return err
		}
		batch, size = append(batch, bound), size+len(bound.Text)+sizeOf(bound.Values)
		if size < batchBytes && i < len(rows)-1 {
			continue
		}
		if err := w.conn.Exec(ctx, batch...); err != nil {
			return err
		}
		batch, size = batch[:0], 0
	}
	return nil
}

// Tx is the engine's transaction, as far as a function may use it. Its statements
// have the driver's own placeholders, such as $1 or ?.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Func returns a sink that calls write with a chunk's records, in the transaction
// that commits its receipt. What write does through tx takes effect exactly once.
//
// Write must return any error that tx gives it. If that is a constraint's, or is
// marked with [tranche.Reject], the call is undone and made again with halves of the records.
func Func[T any](db DB, write func(ctx context.Context, tx Tx, records []T) error, opts ...Option) tranche.Sink[T] {
	s := &sink[T]{endpoint: newEndpoint[T](database.Options{DB: db}, opts)}
	s.unbound = nil // the function knows its own type
	s.writer = func(_ context.Context, c *database.Conn, _ database.Options) (tranche.Writer[T], error) {
		return funcWriter[T]{c, write}, nil
	}
	return tranche.Transactional[T](s)
}

type funcWriter[T any] struct {
	conn  *database.Conn
	write func(context.Context, Tx, []T) error
}

func (w funcWriter[T]) Write(ctx context.Context, records []T) error {
	return w.conn.Classify(w.write(ctx, w.conn.SQL, records))
}
