package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/database"
	"github.com/tranche/tranche/record"
)

func raw(c *database.Conn, do func(*pgconn.PgConn) error) error {
	return c.SQL.Raw(func(conn any) error { return do(conn.(*stdlib.Conn).Conn().PgConn()) })
}

// prepared is a statement with the types that the server has inferred for its values.
type prepared struct {
	*pgconn.StatementDescription
	conn *pgconn.PgConn
}

func (p prepared) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return p.conn.Deallocate(ctx, p.Name)
}

func prepare(ctx context.Context, c *database.Conn, conn *pgconn.PgConn, s database.Bound) (name string, values [][]byte, _ error) {
	p, err := database.Prepared(c, s.Text, func() (prepared, error) {
		sum := sha256.Sum256([]byte(s.Text))
		name := "tranche_" + hex.EncodeToString(sum[:16])
		description, err := conn.Prepare(ctx, name, s.Text, nil)
		return prepared{description, conn}, err
	})
	if err != nil {
		return "", nil, err
	}
	if len(p.ParamOIDs) != len(s.Values) {
		return "", nil, errors.New("values are bound by name, as in :price, and not as $1")
	}
	values = make([][]byte, len(s.Values))
	all := make([]byte, 0, 16*len(values))
	for i, v := range s.Values {
		if from := len(all); !v.IsNull() {
			if all, err = appendValue(all, v, p.ParamOIDs[i]); err != nil {
				return "", nil, tranche.Reject(err)
			}
			values[i] = all[from:]
		}
	}
	return p.Name, values, nil
}

// Exec sends all statements in one round trip.
func (dialect) Exec(ctx context.Context, c *database.Conn, all []database.Bound) error {
	return raw(c, func(conn *pgconn.PgConn) error {
		var batch pgconn.Batch
		for _, s := range all {
			name, values, err := prepare(ctx, c, conn, s)
			if err != nil {
				return err
			}
			batch.ExecPrepared(name, values, nil, nil)
		}
		return conn.ExecBatch(ctx, &batch).Close()
	})
}

func (dialect) Query(ctx context.Context, c *database.Conn, s database.Bound, result database.Result) error {
	return raw(c, func(conn *pgconn.PgConn) error {
		name, values, err := prepare(ctx, c, conn, s)
		if err != nil {
			return err
		}
		// Giving up on a result ends the connection, which is quicker than reading it to its end.
		ctx, giveUp := context.WithCancel(ctx)
		defer giveUp()
		rows := conn.ExecPrepared(ctx, name, values, nil, nil)
		if err = read(rows, result); err != nil {
			giveUp()
			_, _ = rows.Close()
			return err
		}
		_, err = rows.Close()
		return err
	})
}

func read(rows *pgconn.ResultReader, result database.Result) error {
	fields := rows.FieldDescriptions()
	if len(fields) == 0 {
		return nil
	}
	columns, row := make([]database.Column, len(fields)), make([]record.Value, len(fields))
	for i, field := range fields {
		columns[i] = database.Column{Name: field.Name, Kind: kinds[field.DataTypeOID]}
	}
	var line []byte
	err := result.Head(columns)
	for err == nil && rows.NextRow() {
		cells := rows.Values()
		line = line[:0]
		for _, cell := range cells {
			line = append(line, cell...)
		}
		text := string(line)
		for i, cell := range cells {
			if row[i] = (record.Value{}); cell != nil {
				row[i], text = parseValue(text[:len(cell)], columns[i].Kind), text[len(cell):]
			}
		}
		err = result.Row(row)
	}
	return err
}
