// Package postgres lets package sqldb reach PostgreSQL, from version 12 on.
package postgres

import (
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/tranche/tranche/connector/sqldb"
	"github.com/tranche/tranche/internal/core"
	"github.com/tranche/tranche/internal/database"
	"github.com/tranche/tranche/internal/pg"
	"github.com/tranche/tranche/record"
)

// DB returns the database at a postgres:// URL, which takes libpq's options and
// environment variables. It does not connect.
func DB(url string) (sqldb.DB, error) {
	config, err := pg.Config(url)
	if err != nil {
		return sqldb.DB{}, err
	}
	return database.New(pg.Name(config), dialect{url}), nil
}

type dialect struct{ url string }

// Values travel as text, so its spelling is fixed. A date's order on input stays the server's.
const settings = `SET datestyle = ISO; SET bytea_output = hex; SET extra_float_digits = 3`

func (d dialect) Connector(bool) (driver.Connector, error) {
	config, err := pg.Config(d.url)
	if err != nil {
		return nil, err
	}
	return stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, settings)
		return err
	})), nil
}

var (
	quotesAndComments = database.Opaque(`[eE]'(?:[^'\\]|\\.|'')*'`)
	dollarQuote       = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
)

var syntax = &database.Syntax{
	Quote:       `"`,
	Placeholder: func(n int, _ record.Value) string { return "$" + strconv.Itoa(n) },
	Opaque: func(text string) int {
		if tag := dollarQuote.FindString(text); tag != "" {
			return strings.Index(text[len(tag):]+tag, tag) + 2*len(tag)
		}
		return quotesAndComments(text)
	},
	MostValues:  4096,
	LongestName: 63,
	RowCompare:  true,
	Create: func(table, columns string) string {
		return fmt.Sprintf("CREATE TABLE %s (%s); COMMENT ON TABLE %[1]s IS '%[3]s'", table, columns, database.Mark)
	},
	LockSchema:   `BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('tranche tables'))`,
	UnlockSchema: `COMMIT`,
	ReadOnly:     `SET default_transaction_read_only = on`,
}

func (dialect) Syntax() *database.Syntax               { return syntax }
func (dialect) Classify(err error) (core.Class, error) { return pg.Classify(err), pg.Explain(err) }
func (dialect) OnConflict(key, others []string) string { return database.OnConflict(key, others) }

// A timeout on idle transactions would not do: a process that is paused in a COPY is not idle.
func (dialect) Evict(ctx context.Context, c *database.Conn, key string) error {
	_, err := c.All(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND usename = session_user`,
		record.Text("tranche "+key))
	return err
}

// The key is hexadecimal digits, and SET binds no values.
func (dialect) Begin(ctx context.Context, c *database.Conn, key string) error {
	return c.Do(ctx, `BEGIN; SET LOCAL application_name = 'tranche `+key+`'; SET CONSTRAINTS ALL IMMEDIATE; `+pg.Durable(true)+"; "+database.Savepoint)
}
