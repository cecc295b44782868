package postgres

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/database"
	"github.com/tranche/tranche/record"
)

// Copy sends rows in COPY's text format, so that the server converts text as it does for any literal.
func (dialect) Copy(ctx context.Context, c *database.Conn, table string, columns []*database.Column, next func() ([]record.Value, error)) error {
	s := &copyStream{next: next, columns: columns}
	names := make([]string, len(columns))
	for i, column := range columns {
		oid, _ := strconv.ParseUint(column.Type, 10, 32) // Describe wrote it
		names[i], s.oids = syntax.Name(column.Name), append(s.oids, uint32(oid))
	}
	return raw(c, func(conn *pgconn.PgConn) error {
		_, err := conn.CopyFrom(ctx, s, "COPY "+table+" ("+strings.Join(names, ", ")+") FROM STDIN")
		if err != nil {
			return err
		}
		return s.failed
	})
}

// copyStream encodes rows as they are asked for, while the server works on those before.
type copyStream struct {
	next    func() ([]record.Value, error)
	columns []*database.Column
	oids    []uint32

	pending, cell []byte
	ended         bool
	// failed is why the rows ended early. The caller undoes those that were sent.
	failed error
}

func (s *copyStream) Read(p []byte) (int, error) {
	for !s.ended && len(s.pending) < len(p) {
		row, err := s.next()
		if err == nil && row != nil {
			err = s.encode(row)
		}
		s.ended, s.failed = err != nil || row == nil, err
	}
	if len(s.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.pending)
	if rest := s.pending[n:]; len(rest) > len(p) {
		s.pending = rest // a long row is not moved again and again
	} else {
		s.pending = append(s.pending[:0], rest...)
	}
	return n, nil
}

func (s *copyStream) encode(row []record.Value) (err error) {
	line := s.pending
	for i, v := range row {
		switch v.Kind() {
		case record.KindNull:
			line = append(line, `\N`...)
		case record.KindText:
			line = appendEscaped(line, v.Text())
		case record.KindBytes, record.KindList, record.KindRecord:
			s.cell, err = appendValue(s.cell[:0], v, s.oids[i])
			line = appendEscaped(line, s.cell)
		default:
			line, err = appendValue(line, v, s.oids[i])
		}
		if err != nil {
			return tranche.Reject(fmt.Errorf("%s: %w", s.columns[i].Name, err))
		}
		line = append(line, '\t')
	}
	line[len(line)-1] = '\n'
	s.pending = line
	return nil
}

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped[S string | []byte](dst []byte, text S) []byte {
	from := 0
	for i := range len(text) {
		if escape := escapes[text[i]]; escape != 0 {
			dst, from = append(append(dst, text[from:i]...), '\\', escape), i+1
		}
	}
	return append(dst, text[from:]...)
}
