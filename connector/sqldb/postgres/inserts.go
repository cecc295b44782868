package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tranche/tranche/internal/database"
	"github.com/tranche/tranche/record"
)

// AwaitInserts waits for the transactions that hold the table's write lock now: an insert takes that before it draws a number.
func (dialect) AwaitInserts(ctx context.Context, c *database.Conn, table, _ string, _, _ int64) error {
	// A transaction has another name once it is prepared, and then no process.
	const writers = `SELECT virtualtransaction, pid IS NULL FROM pg_locks WHERE mode = 'RowExclusiveLock' AND relation = to_regclass($1)
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	first, err := c.All(ctx, writers, record.Text(table))
	for open, wait := first, time.Millisecond; err == nil && slices.ContainsFunc(open, func(now []record.Value) bool {
		return now[1].Bool() || slices.ContainsFunc(first, func(then []record.Value) bool { return then[0].Equal(now[0]) })
	}); wait = min(2*wait, 100*time.Millisecond) {
		time.Sleep(wait)
		open, err = c.All(ctx, writers, record.Text(table))
	}
	return err
}
